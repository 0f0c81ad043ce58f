"""The models command: the library, and one model in detail."""

from typing import Annotated

import typer

from bayesrl.cli import flags, terminal


def models(
    model: flags.ModelFlags,
    name: Annotated[
        flags.Text, typer.Argument(metavar="[NAME]", help="A model, or its .py file.")
    ] = None,
) -> None:
    """List the built-in models, or show one in detail."""
    from bayesrl.modeling.choice_library import CHOICE_RULES
    from bayesrl.modeling.registry import get_model, list_models

    if name is not None:
        found = get_model(name, **model.settings())
        details = found.description.partition("\n")[2].strip()
        terminal.say(f"{found}\n\n{details}".strip())
        return
    library = [get_model(name) for name in list_models()]
    width = max(len(found.name) for found in library) + 2
    terminal.say("Models", "bold")
    for found in library:
        terminal.say(f"  {found.name:{width}}{found.description.splitlines()[0]}")
        terminal.say(
            f"  {'':{width}}{', '.join(p.name for p in found.free) or 'no parameters'}", "dim"
        )
    terminal.say("\nChoice rules, as in delta+epsilon_greedy", "bold")
    for rule in CHOICE_RULES.values():
        terminal.say(f"  {rule.name:{width}}{rule.description}")
    terminal.say(
        "\n+perseveration adds a pull to repeat. `bayesrl models NAME` shows the equations."
    )
