"""Which key is chosen for which address. Nothing here opens a connection."""

import pytest

from vlbench.errors import UserError
from vlbench.models.api.endpoint import Endpoint, Vendor

VENDOR = Vendor("vendor", "https://vendor.invalid/v1", "VENDOR_URL", ("VENDOR_KEY", "VENDOR_OLD_KEY"))


@pytest.mark.parametrize(
    ("base_url", "variable", "key"),
    [
        (None, None, "new"),
        ("https://vendor.invalid/v2/", None, "new"),
        ("http://localhost:8000/v1", None, "new"),
        ("http://[::1]:8000/v1", None, "new"),
        ("http://vendor.invalid/v1", None, None),
        ("https://vendor.invalid.other.invalid/v1", None, None),
        ("https://other.invalid/v1", "VENDOR_OLD_KEY", "old"),
    ],
)
def test_a_key_goes_only_where_it_is_meant_to(monkeypatch, base_url, variable, key):
    monkeypatch.setenv("VENDOR_KEY", "new")
    monkeypatch.setenv("VENDOR_OLD_KEY", "old")
    assert Endpoint.of(VENDOR, base_url, variable).key() == key


def test_only_a_server_of_your_own_needs_no_key():
    assert Endpoint.of(VENDOR, "http://localhost:8000/v1", None).key() is None
    with pytest.raises(UserError, match="set VENDOR_KEY or VENDOR_OLD_KEY"):
        Endpoint.of(VENDOR, None, None).key()
    with pytest.raises(UserError, match="set MY_KEY"):
        Endpoint.of(VENDOR, "http://localhost:8000/v1", "MY_KEY").key()


@pytest.mark.parametrize(
    ("base_url", "variable"),
    [
        ("https://me:hunter2@other.invalid", None),
        ("https://other.invalid?key=hunter2", None),
        ("hunter2:8000", None),
        ("http://localhost:hunter2", None),
        (None, "sk-hunter2"),
        (None, "VENDOR_KEY"),
    ],
)
def test_a_misplaced_secret_is_refused_and_not_repeated(monkeypatch, base_url, variable):
    monkeypatch.setenv("VENDOR_KEY", "“hunter2”")
    with pytest.raises(UserError) as raised:
        Endpoint.of(VENDOR, base_url, variable).key()
    assert "hunter2" not in str(raised.value)
