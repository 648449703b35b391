import zipfile

import numpy as np
import pytest

from tempered_jax.data.npz import Examples, read_npz, write_npz

X, Y = np.arange(12.0).reshape(4, 3), np.array([0, 1, 0, 1])


@pytest.mark.parametrize("examples", [Examples(X, Y), Examples(X, Y, X[:1], Y[:1])])
def test_what_is_written_is_read_back(tmp_path, examples):
    write_npz(tmp_path / "a.npz", examples)
    np.testing.assert_equal(read_npz(tmp_path / "a.npz"), examples)
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


def test_an_interrupted_write_leaves_nothing(tmp_path, monkeypatch):
    def interrupted(file, **arrays):
        file.write(b"PK")
        assert not (tmp_path / "a.npz").exists()
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_npz(tmp_path / "a.npz", Examples(X, Y))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_damaged_byte_gives_wrong_arrays_or_a_raw_error(tmp_path, save):
    path = tmp_path / "a.npz"
    save(path, x=X, y=Y)
    intact, refusals = path.read_bytes(), 0
    for at in range(len(intact)):
        path.write_bytes(intact[:at] + bytes([intact[at] ^ (1 << at % 8)]) + intact[at + 1 :])
        try:
            np.testing.assert_equal(read_npz(path), Examples(X, Y))
        except ValueError as error:
            assert str(path) in str(error)
            refusals += 1
    assert refusals > len(intact) / 2


def test_a_header_that_understates_the_data_is_caught(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x=np.zeros((4, 9000)), y=Y)
    path.write_bytes(path.read_bytes().replace(b"(4, 9000)", b"(4, 1000)"))
    with pytest.raises(ValueError, match="damaged"):
        read_npz(path)


def test_too_much_data_is_refused_from_the_headers_alone(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**20, 2**10)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for name in ("x.npy", "y.npy"):
            with archive.open(name, "w") as file:
                np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match=r"16\.0 GiB, and the limit is 8 GiB"):
        read_npz(tmp_path / "a.npz")
