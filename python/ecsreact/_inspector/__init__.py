"""`ecsreact inspect` and `ecsreact dump`. Only the modules in `ui` import Textual."""
