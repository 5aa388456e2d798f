import os
from unittest.mock import patch

from ans_tune.secret_variables import secrets_hidden, without_secrets

OF_THE_STORE = {"ANS_TUNE_STORAGE": "postgresql://me:word@host/db", "PGPASSWORD": "a", "PGSSLPASSWORD": "b"}
OTHER_SECRETS = {
    **{f"ANS_TUNE_{name}": "c" for name in ("TOKEN", "READ_TOKEN", "MODEL_TOKEN", "DB_PASSWORD")},
    "ANS_TUNE_SERVER": "https://me:word@host",
}
NEEDED = dict.fromkeys(
    [
        "AWS_SECRET_ACCESS_KEY",
        "HF_TOKEN",
        "WANDB_API_KEY",
        "RAY_AUTH_TOKEN",
        "ANS_TUNE_DATA",
        "ANS_TUNE_KEEP_TEMP",
    ],
    "d",
)


def test_children_get_none_of_our_secrets_and_all_of_the_users_own():
    with patch.dict(os.environ, everything := OF_THE_STORE | OTHER_SECRETS | NEEDED, clear=True):
        assert without_secrets() == NEEDED
        assert without_secrets(opens_store=True) == NEEDED | OF_THE_STORE
        with secrets_hidden():
            assert dict(os.environ) == NEEDED
        assert dict(os.environ) == everything
