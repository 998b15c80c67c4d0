import numpy as np
import pytest

from hpcclust.errors import InputError
from hpcclust.io.centers import match_columns, read_centers


def matched(folder, centers_text):
    (folder / "centers.csv").write_text(centers_text)
    (folder / "points.csv").write_text("x,y\n0.5,0.5\n")
    return match_columns(*read_centers(folder / "centers.csv"), read_centers(folder / "points.csv")[1])


@pytest.mark.parametrize("text", ["1.5,2.5\n", "a,b\n1.5,2.5\n", "Y,size,X\n2.5,70.5,1.5\n"])
def test_columns_match_by_name_or_position(tmp_path, text):
    np.testing.assert_array_equal(matched(tmp_path, text), [[1.5, 2.5]])


@pytest.mark.parametrize("text", ["1.5,2.5,3.5\n", "y,z\n1.5,2.5\n"])
def test_other_columns_are_refused(tmp_path, text):
    with pytest.raises(InputError, match="do not match the input's 2"):
        matched(tmp_path, text)


def test_a_misspelt_method_is_explained(tmp_path):
    with pytest.raises(InputError, match="random or a file of centres"):
        read_centers(tmp_path / "kmeans++")
