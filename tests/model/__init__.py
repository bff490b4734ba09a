"""A state machine that runs a real world beside a model made of plain dicts.

schema         the types in play, their fields, and how two values compare
world          the model: entities as dicts, and listeners that hear each change
queries        a description of a query that both builds the real one and judges the model
subscriptions  what each subscription must report, and the mirror kept from its reports
strategies     Hypothesis strategies over all these
rules/         one mixin of rules and invariants for each feature; `WorldMachine` joins them

To cover a new feature, add its reference as a `Listener` of the model, and a mixin to `rules`.
"""

import pytest

pytest.register_assert_rewrite("model.rules", "model.subscriptions")
