"""Several devices, simulated on the CPU in a process of its own."""

import dataclasses

import jax
import pytest
import xarray as xr
from long_runs import Diary, checkpoint_every_step, descent, in_a_process, table

import tempered_jax as tj
from tempered_jax.procedures import Job
from tempered_jax.profiles.devices import Machine
from tempered_jax.profiles.planning import plan
from tempered_jax.profiles.study import Grid, Study


def on_four_devices(check):
    def run():
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", 4)
        check()

    with in_a_process(run) as process:
        process.join()
    assert process.exitcode == 0


def on_one_device(*arguments, **options):
    with jax.default_device(jax.devices()[0]):
        return tj.noise_profile(*arguments, **options)


def test_seeds_that_do_not_divide_evenly_give_one_devices_results():
    def check():
        kernel, shards = tj.procedures.nadaraya_watson(2), []

        def fit_many(batch):
            fits = kernel.fit.fit_many(batch)
            test = jax.numpy.asarray(fits[0].test)  # one CPU answers in NumPy
            shards.append([len(shard.data) for shard in test.addressable_shards])
            return fits

        watched = dataclasses.replace(kernel, fit=tj.procedures.Batched(fit_many))
        grid = table(), [20], [0, 1], 7
        spread, single = tj.noise_profile(watched, *grid), on_one_device(watched, *grid)
        assert shards == [[2, 2, 2, 2], [7]]
        xr.testing.assert_allclose(spread, single, rtol=1e-10)
        tiled = (
            tj.procedures.kernel_regression(tj.kernels.laplace()),
            table(rows=800),
            [600],
            [1],
            3,
        )
        xr.testing.assert_allclose(tj.noise_profile(*tiled), on_one_device(*tiled), rtol=1e-8)
        for learner in (tiled[0], tj.procedures.knn(2)):
            pair = (
                run(learner, *grid, average_noise=True) for run in (tj.noise_profile, on_one_device)
            )
            xr.testing.assert_allclose(*pair, rtol=1e-8)

    on_four_devices(check)


def test_training_spreads_over_noise_levels_too_and_resumes_there(tmp_path):
    def check():
        diary, shapes = Diary(tmp_path / "diary"), set()
        toy = descent(diary, 3)

        def steps(batch):
            def read(state):
                shapes.add(state[2]["weights"].addressable_shards[0].data.shape[:2])
                return plain.read(state)

            plain = toy.fit.steps(batch)
            return plain._replace(read=read)

        arguments = (
            dataclasses.replace(toy, fit=tj.procedures.Stepwise(steps)),
            table(),
            [20],
            [0, 0.5, 1, 2],
            2,
        )
        checkpoint_every_step()
        diary.order("interrupt", at=3)
        with pytest.raises(KeyboardInterrupt):
            tj.noise_profile(*arguments, out=tmp_path)
        resumed = tj.noise_profile(*arguments, out=tmp_path)
        assert diary.notes[3:] == ["0", "2"]
        assert shapes == {(1, 2)}
        shapes.clear()
        tj.training_curves(*arguments)
        assert shapes == {(2, 4), (1, 2)}  # the toy's first state is on no device yet
        xr.testing.assert_equal(resumed, tj.noise_profile(*arguments))
        xr.testing.assert_allclose(resumed, on_one_device(*arguments), rtol=1e-4)

    on_four_devices(check)


@pytest.mark.parametrize(("platform", "expected"), [("gpu", [4, 3]), ("cpu", [1] * 7)])
def test_each_accelerator_takes_a_large_seed_but_simulated_devices_share_memory(platform, expected):
    large = needing(0.9e9, tj.procedures.knn())
    grid, job = Grid((1.0,), (10,), tuple(range(7))), Job((10,), 1, 10, (1,), 1)
    units = plan(
        Study(large, tj.tasks.sphere(2), 0, {}, None),
        grid,
        job,
        Machine(platform, platform, 4, 1e9),
    )
    assert [len(unit.seeds) for unit in units] == expected


def test_a_learner_that_keeps_to_one_device_is_planned_for_one():
    learner = tj.procedures.kernel_regression(tj.kernels.laplace(), solver="eigenpro")
    large = needing(0.9e9, learner)
    grid, job = Grid((1.0,), (10,), tuple(range(4))), Job((10,), 1, 10, (1,), 1)
    units = plan(
        Study(large, tj.tasks.sphere(2), 0, {}, None), grid, job, Machine("gpu", "gpu", 4, 1e9)
    )
    assert [len(unit.seeds) for unit in units] == [1] * 4


def needing(size, learner):
    return dataclasses.replace(learner, fit=dataclasses.replace(learner.fit, memory=lambda _: size))
