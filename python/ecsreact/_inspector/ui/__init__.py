"""The inspector's screen. Text from a file reaches a widget as `Text`, never as markup."""
