"""bimarkov sense."""

from typing import Annotated, Any

from cyclopts import Parameter

from bimarkov.cli.flags import AS_FOUND, Json, ModelOutput, Switch, TableFlags
from bimarkov.cli.outputs import check_outputs, note, print_json
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.report.figures import save_charts


def sense(
    file: Annotated[str, Parameter(help="An rtl_power log, or a table of power in dB.", allow_leading_hyphen=True)],
    /,
    *,
    horizon: int = 1,
    false_alarm: float = 0.05,
    frequency: float | None = None,
    phases: int | None = None,
    busy_above: float | None = None,
    compare: Switch = False,
    seed: int = 0,
    output: ModelOutput = None,
    plot: str | None = None,
    json: Json = False,
    table: TableFlags = AS_FOUND,
) -> None:
    """Say whether a radio channel, or each bin of a scan, will be idle.

    For example:
        bimarkov sense power.csv --horizon 5 --compare --plot sensing.png
        bimarkov sense scan.csv --frequency 433.92e6 -o model.json

    Args:
        horizon: How many slots ahead to predict. A slot is a reading, or a sweep.
        false_alarm: The share of idle slots that may be called busy.
        frequency: The one bin of a scan to use, in Hz. By default all are fitted.
        phases: The number of phases in each level; 1 is a plain HMM. By default BIC chooses.
        busy_above: The mean power in dB beyond which a level is busy. By default the louder level is.
        compare: Also score an energy detector, a plain HMM and the bivariate chain on the second half.
        seed: The seed for the starts.
        output: The file in which to save one channel's model, for stream.
        plot: A .png, .pdf or .svg file for the charts.
    """
    from bimarkov.applications.spectrum import Scan, compare_detectors, fit_bins, fit_sensor
    from bimarkov.applications.spectrum.fitting import PHASES
    from bimarkov.applications.spectrum.power import read_described
    from bimarkov.applications.spectrum.sensor import check_false_alarm
    from bimarkov.report import spectrum

    check_outputs([file], output, picture=plot)
    check_false_alarm(false_alarm)
    checks.whole_number(horizon, "--horizon", 1)
    power, description = read_described(file, table)
    note(description)
    if frequency is not None and not isinstance(power, Scan):
        raise InputError(f"--frequency is for rtl_power logs, and {file} is not one. Leave it out.")
    power = power if frequency is None else power.at(frequency)
    sizes = PHASES if phases is None else phases
    fields: dict[str, Any]
    if isinstance(power, Scan):
        if output:
            raise InputError("-o saves the model of one channel. Choose its bin with --frequency.")
        bins = zip(power.frequencies.tolist(), fit_bins(power, sizes, busy_above, seed), power.power.T, strict=True)
        found = {hertz: spectrum.findings(each, column, horizon, false_alarm) for hertz, each, column in bins if each}
        if unfitted := len(power.frequencies) - len(found):
            note(f"Left out {unfitted:,} of the bins, whose readings are too few or take only two values.")
        fields = {"bins": [{"frequency": hertz} | each for hertz, each in found.items()]}
        texts, charts = [spectrum.describe_bins(found)], spectrum.bin_charts(found)
    else:
        sensor = fit_sensor(power, sizes, busy_above, seed)
        fields = spectrum.findings(sensor, power, horizon, false_alarm)
        texts = [spectrum.describe_channel(sensor, power, fields, horizon, false_alarm)]
        charts = spectrum.channel_charts(sensor, power, horizon)
    if compare:
        curves = compare_detectors(power, horizon, phases=sizes, rng=seed)
        errors = {name: curve.error_at(spectrum.FALSE_ALARMS) for name, curve in curves.items()}
        fields |= {"false_alarms": spectrum.FALSE_ALARMS, "errors": errors}
        texts.append(spectrum.describe_curves(curves, horizon))
        charts.append(spectrum.curve_chart(curves, "Predictions of held-out readings"))
    if output:
        sensor.model.save(output)
    if plot:
        save_charts(charts, plot)
    if json:
        print_json(fields)
    else:
        print(*texts, sep="\n\n")
