import pickle

import numpy as np
import pytest
import scipy.sparse
import torch

from supernorm.data.pickles import read_pickle
from supernorm.errors import DataError

WRITERS = {
    **{
        f"protocol{number}.pickle": lambda content, path, n=number: path.write_bytes(pickle.dumps(content, n))
        for number in (2, 4, 5)
    },
    "zip.pt": torch.save,
    "legacy.pt": lambda content, path: torch.save(content, path, _use_new_zipfile_serialization=False),
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    def save(content):
        WRITERS[request.param](content, tmp_path / request.param)
        return tmp_path / request.param

    return save


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_arrays_and_tensors_come_back_as_arrays(saved, monkeypatch):
    table = torch.arange(12).reshape(4, 3)
    content = {
        "array": np.arange(6).reshape(3, 2),
        "fortran": np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
        "big-endian": np.arange(3, dtype=">i4"),
        "empty array": np.empty((0, 2)),
        "scalar": np.float64(1.5),
        "tensor": table,
        "view": table[1:].T,
        "empty tensor": torch.empty(0, 2),
        "flags": torch.tensor([True, False]),
    }
    path = saved(content)
    monkeypatch.delattr(torch, "load")
    found = read_pickle(path)
    assert found.keys() == content.keys()
    for name, value in content.items():
        assert np.shape(found[name]) == tuple(value.shape)
        np.testing.assert_array_equal(found[name], np.asarray(value))


def test_code_is_refused_and_not_run(saved, tmp_path):
    with pytest.raises(DataError, match="only plain data"):
        read_pickle(saved({"edge": Call(open, str(tmp_path / "ran"), "w")}))
    assert not (tmp_path / "ran").exists()


def test_a_pickle_nested_in_a_storage_meets_the_same_list(saved, tmp_path):
    inner = pickle.dumps(Call(open, str(tmp_path / "ran"), "w"))
    with pytest.raises(DataError, match="only plain data"):
        read_pickle(saved(Call(torch.storage._load_from_bytes, inner)))
    assert not (tmp_path / "ran").exists()


def test_arrays_of_objects_are_refused(saved):
    with pytest.raises(DataError, match="only numbers"):
        read_pickle(saved(np.array([None, 1])))


def test_a_tensor_cannot_reach_beyond_its_storage(saved):
    rebuild, (storage, *_) = torch.zeros(4).__reduce_ex__(2)
    with pytest.raises(DataError, match="size of buffer"):
        read_pickle(saved(Call(rebuild, storage, 0, (100,), (1,), False, {})))


def test_a_sparse_matrix_is_checked(saved):
    matrix = scipy.sparse.csr_matrix(np.eye(3, dtype=np.float32))
    assert (read_pickle(saved(matrix)) != matrix).nnz == 0
    matrix.indices[0] = 99
    with pytest.raises(DataError, match="cannot be read"):
        read_pickle(saved(matrix))


def test_a_truncated_file_is_named(saved):
    path = saved({"edge": torch.arange(1000)})
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(DataError, match=f"{path.name} cannot be read"):
        read_pickle(path)
