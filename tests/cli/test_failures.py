"""Bad input gets one line and status 2, and changes no file."""

from pathlib import Path

import pytest

FILES = {
    "negative.csv": "gap\n1\n-2\n3\n",
    "infinite.csv": "gap\n1\ninf\n3\n",
    "words.csv": "gap\n1\n2\nsoon\n3\n",
    "values.csv": "value\n1\n2.5\n3\n",
    "power.csv": "power\n" + "-95\n-96\n-94.5\n-80\n-81\n-79.5\n" * 20,
    "empty.csv": "",
    "batches.csv": "gap,batch_size\n1,1\n2,3\n",
    "dwells.csv": "level,duration\nshut,1\najar,2\n",
    "cut.json": '{"format": "bimarkov model", "version": 1, "fam',
    "rows.json": '{"format": "bimarkov model", "version": 1, "family": "mmpp", "Q": [[-1, 2], [1, -1]], "rates": 1}',
    "kept": "what was here before",
}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit negative.csv -o kept", "negative.csv, line 3: '-2'"),
        ("fit infinite.csv -o kept", "infinite.csv, line 3: 'inf'"),
        ("fit words.csv -o kept", "words.csv, line 4: 'soon' is not a number"),
        ("fit empty.csv -o kept", "empty.csv"),
        ("fit \x1b[2J[red].csv", r"Cannot read \x1b[2J[red].csv"),
        ("fit gaps.csv absent.csv", "Cannot read absent.csv"),
        ("fit gaps.csv dwells.csv", "gaps.csv holds gaps, but dwells.csv holds dwells"),
        ("fit dwells.csv --model mmpp", "holds dwells, but this model needs times"),
        ("fit gaps.csv --model mmp", "--model is 'mmp'. Choose one of 'mmpp'"),
        ("fit gaps.csv --model map --start mmpp.json", "Leave out --model"),
        ("fit gaps.csv --start mmpp.json --phases 3", "Leave it out"),
        ("fit gaps.csv --phases two", "--phases is 'two'"),
        ("fit gaps.csv --phases 0 -o kept", "phases is 0"),
        ("fit gaps.csv --phases 100000", "256"),
        ("fit gaps.csv --threads 0", "--threads is 0"),
        ("fit gaps.csv --seed -1", "seed is -1"),
        ("fit gaps.csv --tol nan", "tol is nan"),
        ("fit gaps.csv --max-iter many", "--max-iter"),
        ("fit gaps.csv --phase 2", "Did you mean --phases?"),
        ("fit gaps.csv --unit weeks", "unit is 'weeks'"),
        ("fit gaps.csv --encoding klingon", "encoding"),
        ("fit absent.csv -o nowhere/m.json", "there is no folder"),  # found before the data are even opened
        ("fit gaps.csv -o .", "is a folder"),
        ("fit gaps.csv -o ./gaps.csv", "is also an input"),
        ("fit", "FILES"),
        ("fits gaps.csv", "fits"),
        ("show cut.json", "cut.json: the model file is damaged"),
        ("show rows.json", "rows.json: Row 0 of Q sums to 1, not 0. Set Q[0, 0] to -2."),
        ("score gaps.csv mmpp.json", "gaps.csv is not a saved model"),
        ("decode bmap.json batches.csv -o kept", "Event 1 is a batch of 3"),
        ("decode continuous.json dwells.csv -o kept", "Dwell 1 is 'ajar'"),
        ("decode mmpp.json gaps.csv --smooth --filter", "Give only one"),
        ("decode mmpp.json gaps.csv -o mmpp.json", "is also an input"),
        ("predict mmpp.json gaps.csv --horizon -1 -o kept", "cannot be negative"),
        ("predict mmpp.json gaps.csv --json -o kept", "Give only one"),
        ("decode mmpp.json gaps.csv --viterbi", "Use --smooth"),
        ("decode hidden.json values.csv --paths 0", "--paths is 0"),
        ("decode hidden.json values.csv --at 1", "Leave out at"),
        ("score hidden-poisson.json values.csv", "Sample 1 is 2.5"),
        ("score hidden-vector.json values.csv", "1 component,"),
        ("score discrete-phase-type.json values.csv", "only a law of durations"),
        ("predict hidden.json values.csv --horizon 1.5", "horizon is"),
        ("fit gaps.csv --model mmpp --lags 2", "no option 'lags'"),
        ("simulate hidden.json --width 1", "for arrival models"),
        ("simulate mmpp.json --states kept -o gaps.xlsx", "would hold CSV, not .xlsx"),
        ("simulate mmpp.json --states kept -o gaps.dwt", "A .dwt file cannot hold"),
        ("traffic batches.csv --phases 1 -o kept --synthetic new.csv", "The trace has 2 gaps"),
        ("sense power.csv --phases 1 --compare --horizon 80 -o kept", "A comparison needs"),
        ("stream mmpp.json gaps.csv -o kept --checkpoint ./kept", "a file of its own"),
        (f"channel {'dwells.csv ' * 25} --dwt kept --plot new.png", "a figure holds 24"),
        ("simulate mmpp.json -n 0 -o kept", "n is 0"),
        ("simulate mmpp.json -n 99999999999 -o kept", "1,000,000,000"),
        ("simulate mmpp.json -o kept --states ./kept", "a file of its own"),
    ],
)
def test_one_message(run, line, message):
    for name, text in FILES.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(line)
    said = [each for each in done.err.splitlines() if not each.startswith(("Read ", "Assuming "))]
    assert (done.status, done.out, len(said)) == (2, "", 1)
    assert said[0].startswith("Error: ")
    assert message in said[0]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
