import pytest

from vlbench.config.secrets import without_secrets


@pytest.mark.parametrize(
    "key",
    ["api_key", "secret_key", "accessToken", "APIKey", "x-api-key", "HF_TOKEN",
     "clientSecret", "aws_secret_access_key", "password", "Authorization"],
)  # fmt: skip
def test_a_secret_is_hidden_however_its_key_is_spelled(key):
    assert "hunter2" not in str(without_secrets({"model": {key: "hunter2", "list": [{key: ["hunter2"]}]}}))


def test_other_values_stay():
    config = {
        "max_tokens": 5,
        "api_key_env": "MY_KEY",
        "enc_token": True,
        "pad_token": "<p>",
        "weights_key": "ema",
    }
    assert without_secrets(config) == config
