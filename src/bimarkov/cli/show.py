"""bimarkov show."""

from bimarkov.cli.flags import Json, ModelFile
from bimarkov.cli.outputs import print_json
from bimarkov.io import load, to_document


def show(model: ModelFile, /, *, json: Json = False) -> None:
    """Print a saved model's rates, mean stays and shares of time."""
    process = load(model)
    if json:
        print_json(to_document(process))
    else:
        print(process)
