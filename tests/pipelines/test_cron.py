import pytest

from neurocae.support.errors import UserError
from pipelines.cron import kubeflow_cron


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 2 * * *", "0 0 2 * * *"),
        (" */15  8-18/2 1,15 JAN-jun mon-fri ", "0 */15 8-18/2 1,15 jan-jun mon-fri"),
        ("@monthly", "0 0 0 1 * *"),
        ("0 2 * * 7", "0 0 2 * * 0"),
        ("0 2 * * 5-7", "0 0 2 * * 0,5,6"),
        ("0 2 * * sat-sun", "0 0 2 * * 0,6"),
        ("0 2 * * 2-7/2", "0 0 2 * * 2,4,6"),
        ("0 2 1-7 * */7", "0 0 2 1-7 * */7"),
        ("0 2 1 jul sun-sun", "0 0 2 1 jul 0"),
        ("0 2 29 2 *", "0 0 2 29 2 *"),
    ],
)
def test_converts(cron, expected):
    assert kubeflow_cron(cron) == expected


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("", "needs 5 fields and has 0"),
        ("@reboot", "@monthly"),
        ("0 0 2 1 * *", "leave the seconds out"),
        ("0 24 * * *", "bad hour"),
        ("0 2 0 * *", "bad day-of-month"),
        ("0 2 L * *", "more than numbers"),
        ("0 2 * * 5L", "more than numbers"),
        ("0 2 * * fri#2", "more than numbers"),
        ("0 2 * * 1/2", "more than numbers"),
        ("*/0 2 * * *", "bad minute"),
        ("0 2 1, * *", "bad day-of-month"),
        ("0 2 * * fri-mon", "bad day-of-week"),
        ("0 2 30 2 *", "bad day-of-month"),
    ],
)
def test_refuses(cron, cause):
    with pytest.raises(UserError, match=cause):
        kubeflow_cron(cron)
