"""bimarkov show."""

from bimarkov.cli.flags import Json, ModelFile
from bimarkov.cli.outputs import print_json
from bimarkov.io.model_files import load, to_document
from bimarkov.report.text import describe


def show(model: ModelFile, /, *, json: Json = False) -> None:
    """Print a saved model's rates, mean stays and shares of time.

    For example:
        bimarkov show model.json
    """
    process = load(model)
    if json:
        print_json(to_document(process))
    else:
        print(describe(process))
