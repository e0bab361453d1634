import pytest

from vlbench.config.secrets import is_credential, without_secrets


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


@pytest.mark.parametrize(
    "config",
    [
        {"class_token": 0, "key": 3, "use_token": False, "teacher_key": "model.ema", "layer_key": "layer4"},
        {"classes": ["key", "password", "cookie", "door"], "prompt": "a flag bearer walks", "api_key": "???"},
        {
            "url": "http://localhost:8000/models/x@v1",
            "hub": "hf://org/name@main",
            "mail": "https://a.org/@me",
        },
    ],
)
def test_what_only_resembles_a_secret_stays(config):
    assert without_secrets(config) == config


@pytest.mark.parametrize(
    "value",
    [
        ["Authorization: Basic hunter2"],
        [{"name": "x-api-key", "value": "hunter2"}],
        ["--port", "1", "--api-key", "hunter2"],
        "export OPENAI_API_KEY=hunter2",
        "Bearer hunter2",
        {"judge_key": "hunter2"},
    ],
)
def test_a_secret_within_another_value_is_hidden(value):
    assert "hunter2" not in str(without_secrets({"extra": value}))


def test_only_a_certain_name_is_a_credential():
    certain = [
        "api_key",
        "model.openai_key",
        "api_key_2",
        "api_keys",
        "password",
        "accessToken",
        "Authorization",
    ]
    doubtful = ["token", "key", "answer_token", "class_token", "weights_key", "api_key_env", "max_tokens"]
    assert [key for key in (*certain, *doubtful) if is_credential(key)] == certain
