import numpy as np
import pytest
from scipy.linalg import block_diag, expm

import bimarkov as bm
from families import batches, generator, in_unit

SEEDS = range(5)


def similarity(phases, rng):
    """A block-diagonal T with T 1 = 1, near enough to the identity to keep dense rates positive."""
    nudges = [rng.uniform(-0.01, 0.01, (size, size)) for size in phases]
    return block_diag(*(np.eye(len(each)) + generator(each) for each in nudges))


def dense(rng, *shape):
    return rng.uniform(0.5, 2, shape)


def stochastic(rng, rows, columns):
    matrix = dense(rng, rows, columns) + 3 * np.eye(rows, columns)
    return matrix / matrix.sum(axis=1, keepdims=True)


def pair(family, seed):
    """A random model, and a similarity transform of it."""
    rng = np.random.default_rng(seed)
    T = similarity([3] if family in ("map", "bmap", "phase-type") else [2, 3], rng)
    G, H, D = generator(dense(rng, 5, 5)), stochastic(rng, 5, 5), dense(rng, 3, 3, 3) * [[1], [2], [4]]

    def build(T):
        def turned(matrix):
            return np.linalg.solve(T, matrix @ T)

        return {
            "map": lambda: bm.MAP(*map(turned, batches(*D[:2]))),
            "bmap": lambda: bm.BMAP(list(map(turned, batches(*D)))),
            "phase-type": lambda: bm.PhaseType([0.5, 0.3, 0.2] @ T, turned(batches(*D[:2])[0])),
            "continuous": lambda: bm.ContinuousChain(turned(G), [2, 3]),
            "discrete": lambda: bm.DiscreteChain(turned(H), [2, 3]),
            "gaussian": lambda: bm.HiddenChain(bm.DiscreteChain(turned(H), [2, 3]), bm.Gaussian([0, 2], 1)),
            "sampled": lambda: bm.HiddenChain(bm.ContinuousChain(turned(G), [2, 3]), bm.Poisson([1, 4]), dt=0.1),
            "timed": lambda: bm.HiddenChain(bm.ContinuousChain(turned(G), [2, 3]), bm.Poisson([1, 4])),
            "timed-symbols": lambda: bm.HiddenChain(
                bm.ContinuousChain(turned(G), [2, 3]), bm.Categorical([[0.8, 0.2], [0.3, 0.7]])
            ),
            "categorical": lambda: bm.HiddenChain(
                bm.DiscreteChain(turned(H), [2, 3]), bm.Categorical([[0.8, 0.1, 0.1], [0.1, 0.3, 0.6]])
            ),
        }[family]()

    return build(np.eye(len(T))), build(T)


def one_percent_changes(model):
    for name, values in model.free.items():
        for index in zip(*np.nonzero(values), strict=True):
            changed = values.copy()
            changed[index] *= 1.01
            if name in ("H", "alpha", "probabilities"):
                changed /= changed.sum(axis=-1, keepdims=True)
            yield model.with_free(model.free | {name: changed})


def assert_same_form(one, other):
    one, other = bm.canonical_form(one), bm.canonical_form(other)
    assert (one.labels, one.phases, one.basis) == (other.labels, other.phases, other.basis)
    np.testing.assert_allclose(one.start, other.start, rtol=1e-5, atol=1e-7)
    for name, matrix in one.matrices.items():
        np.testing.assert_allclose(matrix, other.matrices[name], rtol=1e-5, atol=1e-6)


FAMILIES = ["map", "bmap", "phase-type", "continuous", "discrete", "gaussian", "sampled", "categorical"]
FAMILIES += ["timed", "timed-symbols"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_similarity_transform_is_equivalent_and_has_the_same_form(family):
    for seed in SEEDS:
        model, turned = pair(family, seed)
        assert model != turned
        assert bm.equivalent(model, turned)
        assert bm.minimal_order(turned) == len(model.links)
        assert_same_form(model, turned)


@pytest.mark.parametrize("family", FAMILIES)
def test_one_percent_in_any_parameter_is_not_equivalent(family):
    model, turned = pair(family, 0)
    assert not any(bm.equivalent(turned, changed) for changed in one_percent_changes(model))


STIFF = {
    "mmpp": bm.MMPP(generator([[0, 1e-6, 0], [3e-6, 0, 1e-3], [0, 2, 0]]), [1, 50, 1e4]),
    "mechanism": bm.ContinuousChain(
        generator(
            [[0, 50, 0, 3e3, 0], [0.667, 0, 500, 0, 0], [0, 15e3, 0, 4e3, 0], [15, 0, 50, 0, 2e3], [0, 0, 0, 10, 0]]
        ),
        [2, 3],
    ),
    "sticky": bm.DiscreteChain(np.eye(3) + generator([[0, 1e-7, 1e-8], [1e-3, 0, 0.1], [1e-6, 0, 0]]), [2, 1]),
}


@pytest.mark.parametrize("name", STIFF)
def test_the_slowest_rate_of_a_stiff_model_counts(name):
    model = STIFF[name]
    assert bm.equivalent(model, model.ordered())
    assert bm.minimal_order(model) == len(model.links)
    assert not any(bm.equivalent(model, changed) for changed in one_percent_changes(model))


def test_slow_switching_counts_when_the_shares_of_time_agree():
    Q = generator([[0, 1e-9], [2e-9, 0]])
    assert not bm.equivalent(bm.MMPP(Q, [1, 2]), bm.MMPP(1.01 * Q, [1, 2]))


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_sizes_families_and_units_do_not_matter(unit):
    small = in_unit(bm.MMPP(generator([[0, 2], [3, 0]]), [1, 9]), unit)
    large = in_unit(bm.MMPP(generator([[0, 1.5, 0.5], [3, 0, 1], [3, 2, 0]]), [1, 9, 9]), unit)
    assert all(bm.equivalent(large, each) for each in (small, small.to_map(), small.to_bmap()))
    assert bm.equivalent(small.to_mmmp(), large.to_chain())
    assert not bm.equivalent(small, small.to_chain())
    assert not bm.equivalent(small, small.with_free(small.free | {"initial": np.array([0.5, 0.5])}))
    assert bm.minimal_order(large) == 2
    assert_same_form(in_unit(small, 1 / unit), in_unit(large, 1 / unit))


def test_an_interrupted_poisson_process_is_a_renewal_process():
    interrupted = bm.MMPP(generator([[0, 1], [2, 0]]), [0, 7])
    assert bm.equivalent(interrupted, interrupted.dwell())
    modulated = bm.MMPP(interrupted.Q, [1, 7])
    assert not bm.equivalent(modulated, modulated.dwell())


def test_levels_match_by_label_and_laws_by_value():
    H = np.array([[0.9, 0.1], [0.3, 0.7]])
    chain, flipped = bm.DiscreteChain(H, labels=["a", "b"]), bm.DiscreteChain(H[::-1, ::-1], labels=["b", "a"])
    assert bm.equivalent(chain, flipped)
    assert not bm.equivalent(chain, bm.DiscreteChain(H, labels=["b", "a"]))
    assert bm.equivalent(chain, bm.HiddenChain(chain, bm.Categorical(np.eye(2), ["a", "b"])))
    hidden = bm.HiddenChain(chain, bm.Gaussian([0, 1], [1, 2]))
    assert bm.equivalent(hidden, bm.HiddenChain(flipped, bm.Autoregression([1, 0], [0, 0], [2, 1])))
    assert not bm.equivalent(hidden, bm.HiddenChain(chain, bm.Autoregression([0, 1], [0, 0.01], [1, 2])))
    assert bm.minimal_order(bm.HiddenChain(chain, bm.Gaussian([1, 1], 1))) == 1


def test_independent_symbols_need_one_state_but_a_mixture_needs_two():
    memoryless = bm.DiscreteChain([[0.25, 0.75]] * 2)
    coins = bm.HiddenChain(memoryless, bm.Categorical([[0.8, 0.2], [0.4, 0.6]]))
    assert bm.equivalent(coins, bm.DiscreteChain([[0.5, 0.5]] * 2))
    assert bm.minimal_order(coins) == 1
    assert bm.minimal_order(bm.HiddenChain(memoryless, bm.Poisson([1, 5]))) == 2


def erlang(stages):
    return bm.PhaseType(np.eye(stages)[0], stages * (np.eye(stages, k=1) - np.eye(stages)))


def test_coinciding_eigenvalues_still_have_a_form():
    doubled = bm.PhaseType([0.3, 0, 0, 0.7, 0, 0], block_diag(erlang(3).S, erlang(3).S))
    assert bm.canonical_form(doubled).basis == "words"
    assert_same_form(doubled, erlang(3))
    assert bm.minimal_order(erlang(30)) == 30


def test_the_spectral_form_of_a_mixture_is_its_rates_and_weights():
    form = bm.canonical_form(bm.PhaseType([1, 0], [[-5, 2], [0, -1]]))  # survival (exp(-t) + exp(-5 t)) / 2
    np.testing.assert_allclose(form.matrices["D0"], np.diag([-1, -5]), atol=1e-12)
    np.testing.assert_allclose([form.start, form.end], [[0.5, 0.5], [1, 1]])


@pytest.mark.parametrize("model", [pair("map", 1)[0], erlang(4).to_map(), erlang(12).to_map(), STIFF["mmpp"].to_map()])
def test_the_form_gives_the_likelihood(model):
    form, record = bm.canonical_form(model), model.simulate(6, rng=0)
    row = form.start
    for gap in record.gaps:
        row = row @ expm(form.matrices["D0"] * gap) @ form.matrices["D1"]
    assert np.log(row @ form.end) == pytest.approx(model.log_likelihood(record), abs=1e-6)


def test_what_is_not_a_model_is_refused():
    with pytest.raises(bm.InputError, match="is a str"):
        bm.equivalent(erlang(2), "model.json")
