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
        ("0 24 * * *", "hour 24 is not from 0 to 23"),
        ("0 2 0 * *", "day 0 is not from 1 to 31"),
        ("0 2 L * *", "day l is not"),
        ("*/0 2 * * *", "minute '\\*/0' is not of the form"),
        ("0 2 1, * *", "day '' is not of the form"),
        ("0 2 * * fri-mon", "runs backwards"),
        ("0 2 30 2 *", "never comes"),
    ],
)
def test_refuses(cron, cause):
    with pytest.raises(UserError, match=cause):
        kubeflow_cron(cron)
