"""bimarkov probes and bimarkov traffic."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from bimarkov.cli.flags import AS_FOUND, READING, TAKEN, Json, ModelOutput, TableFlags, number_list
from bimarkov.cli.outputs import check_outputs, note, print_json
from bimarkov.errors import InputError
from bimarkov.io.model_files import to_document
from bimarkov.io.options import Options
from bimarkov.io.writing import require_csv_name, write
from bimarkov.models import checks
from bimarkov.report.figures import save_charts
from bimarkov.words import counted


@dataclass(frozen=True)
class PacketOptions(Options):
    """The reading options that `traffic` offers."""

    classes: Annotated[bool, TAKEN] = False


def probes(
    file: Annotated[str, Parameter(help="The output of ping, or a table of delays in ms.", allow_leading_hyphen=True)],
    /,
    *,
    states: int | None = None,
    horizon: str = "1,10,60",
    above: float | None = None,
    timeout: float | None = None,
    interval: float | None = None,
    seed: int = 0,
    plot: str | None = None,
    json: Json = False,
    table: TableFlags = AS_FOUND,
) -> None:
    """Model a path's loss and delay: bursts, netem's parameters, and the chance of congestion ahead.

    For example:
        bimarkov probes ping.log --above 80 --plot path.png

    Args:
        states: How many hidden states the path has; 2 is Gilbert and Elliott's model. By default BIC chooses.
        horizon: The seconds after the last probe for which to give the chance of congestion.
        above: The delay in ms beyond which the path is congested. The default is the 90th percentile.
        timeout: The delay in ms beyond which a reply counts as lost.
        interval: The seconds between probes, if the file does not give them.
        seed: The seed for the starts.
        plot: A .png, .pdf or .svg file for the charts.
    """
    from bimarkov.applications.networks import fit_delay, fit_loss, read_probes
    from bimarkov.report import networks

    check_outputs([file], picture=plot)
    horizons = checks.non_negative(np.array(number_list(horizon, "--horizon", float)), "--horizon", "A horizon")
    sent = read_probes(file, interval=interval, timeout=timeout, **asdict(table))
    note(sent.description)
    loss = fit_loss(sent, states, seed) if sent.lost.any() else None
    delay = fit_delay(sent, states, above=above, rng=seed)
    fields: dict[str, Any] = {"probes": len(sent), "lost": int(sent.lost.sum()), "loss": None}
    text = f"No loss in {counted(len(sent), 'probe')}."
    if loss:
        emulated = loss if len(loss.chances) <= 2 else fit_loss(sent, 2, seed)
        text = networks.describe_loss(loss, emulated)
        fields["loss"] = {"rate": loss.rate, "mean_burst": loss.bursts.mean(), "mean_run": loss.runs.mean()}
        fields["loss"] |= {"netem": emulated.netem(), "model": to_document(loss.model)}
    fields["delay"] = {"horizon": horizons, "congestion": delay.congestion_ahead(sent, horizons)}
    fields["delay"] |= {"above": delay.above, "edges": delay.edges, "model": to_document(delay.model)}
    if plot:
        save_charts(networks.probe_charts(sent, loss, delay), plot)
    if json:
        print_json(fields)
    else:
        print(text, networks.describe_delay(delay, sent, horizons), sep="\n\n")


def traffic(
    file: Annotated[str, Parameter(help="A packet capture, or a table of stamps or gaps.", allow_leading_hyphen=True)],
    /,
    *,
    phases: int | None = None,
    classes: int = 3,
    load: str = "0.2,0.4,0.6,0.8",
    seed: int = 0,
    output: ModelOutput = None,
    synthetic: str | None = None,
    plot: str | None = None,
    json: Json = False,
    table: Annotated[PacketOptions, READING] = PacketOptions(),
) -> None:
    """Fit packet arrivals with their sizes, and compare synthetic traffic with the trace and with Poisson's.

    The sizes are those of a capture, or in the column bytes, length or frame.len, or in the one given as --size.

    For example:
        bimarkov traffic capture.pcap -o model.json --synthetic packets.csv --plot traffic.png

    Args:
        phases: The number of phases. By default BIC chooses.
        classes: How many classes of size have rates of their own.
        load: The shares of its time for which the trace keeps the simulated link busy.
        seed: The seed for the starts and the simulations.
        output: The file in which to save the model, from which simulate makes any amount of traffic.
        synthetic: A CSV file for as many synthetic packets as the trace has.
        plot: A .png, .pdf or .svg file for the charts.
    """
    from bimarkov.applications.networks import compare_traffic, fit_traffic
    from bimarkov.applications.networks.traffic import packet_reading
    from bimarkov.report import networks

    check_outputs([file], output, synthetic, picture=plot)
    require_csv_name(synthetic or "-")
    loads = number_list(load, "--load", float)
    if not all(0 < each < 1 for each in loads):
        raise InputError(f"--load is {load}. Give shares of the link's time, between 0 and 1.")
    reading = packet_reading(file, table)
    note(reading.description)
    model = fit_traffic(packets := reading.data, phases, classes, seed)
    profiles = compare_traffic(packets, model, loads, seed)
    if synthetic:
        write(model.simulate(len(packets), seed), synthetic)
    if output:
        model.save(output)
    if plot:
        save_charts(networks.traffic_charts(profiles), plot)
    if json:
        print_json({name: each._asdict() for name, each in profiles.items()} | {"fitted": to_document(model)})
    else:
        print(f"{model.family.upper()} with {counted(len(model.links), 'phase')}")
        print(networks.describe_traffic(profiles))
