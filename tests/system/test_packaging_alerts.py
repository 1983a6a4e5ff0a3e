"""The example alerts, under promtool and against a daemon's own series."""

import json
import re

import yaml

from harness import ROOT, ringside, run
from runner import rig

ALERTS = ROOT / "packaging/prometheus/alerts.yaml"
[GROUP] = yaml.safe_load(ALERTS.read_text())["groups"]
RULES = {rule["alert"]: rule for rule in GROUP["rules"]}

# For each alert and series: an hour's values by the minute that must fire it, and some that must
# not. The first series' labels are the alert's.
CASES = {
    "Down": {'up{job="ringside"}': ("1x50 0x10", "1x59 0")},
    "AnswersExpired": {"ringside_valid_for_seconds": ("9x50 0x10", "0x50 9x10")},
    "RefusingSnapshot": {"ringside_refusing": ("0x50 1x10", "1x50 0x10")},
    "LinkDown": {"ringside_link_up": ("1x50 0x10", "0x50 1x10")},
    "CannotForward": {
        'ringside_dropped_packets_total{reason="no_next_hop"}': ("0+9x60", "0x57 9x3"),
        'ringside_dropped_packets_total{reason="other_port"}': ("0+9x60", "0+9x60")},
    "StoreUnreachable": {"ringside_store_up": ("1x50 0x10", "1x59 0")},
    "EpochBehind": {'ringside_epoch{ring="kv",instance="a"}': ("1x60", "1+1x60"),
                    'ringside_epoch{ring="kv",instance="b"}': ("1x50 2x10", "2+1x60"),
                    'ringside_epoch{ring="web",instance="b"}': ("99x60", "99x60")},
    "CopyFailing": {"ringside_copy_failing": ("0x50 1x10", "0x58 1x2")},
    "UnderReplicated": {'ringside_under_replicated_ratio{ring="kv"}': ("0.1x60", "0x55 0.1x5")},
    "MigrationStalled": {
        'ringside_migration_backlog_ranges{ring="kv"}': ("50x60", "99-1x60"),
        'ringside_migration_paused{ring="kv"}': ("0x60", "0x60"),
        'ringside_migration_backlog_ranges{ring="paused"}': ("50x60", "50x60"),
        'ringside_migration_paused{ring="paused"}': ("1x60", "1x60")},
    "WorkerBusy": {"ringside_busy_seconds_total": ("0+54x60", "0+42x60")},
    "MissingPackets": {"ringside_missed_packets_total": ("0+9x60", "0x57 9x3")},
    "FlowTableFull": {"ringside_flow_table_fill_ratio": ("1.2x60", "0.9x60")},
}


def scenario(name, series, fires):
    rule = RULES[f"Ringside{name}"]
    labels = dict(re.findall(r'(\w+)="(\w+)"', next(iter(series))))
    alert = {"exp_labels": {**labels, **rule["labels"]}, "exp_annotations": rule["annotations"]}
    return {
        "interval": "1m",
        "input_series": [{"series": selector, "values": values[not fires]}
                         for selector, values in series.items()],
        "alert_rule_test": [
            {"eval_time": "1h", "alertname": rule["alert"], "exp_alerts": [alert] * fires}]}


def test_each_alert_fires_on_its_fault_and_not_on_a_passing_one(tmp_path):
    assert {f"Ringside{name}" for name in CASES} == set(RULES)
    (tmp_path / "tests.json").write_text(json.dumps({
        "rule_files": [str(ALERTS)],
        "tests": [scenario(name, series, fires) for name, series in CASES.items()
                  for fires in (True, False)]}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "tests.json").stdout


def test_alerts_use_only_series_and_reasons_that_the_daemon_has(store, tmp_path):
    expressions = " ".join(rule["expr"] for rule in RULES.values())
    ringside("apply", ROOT / "examples/web.yaml", "--store", store)
    with rig.Daemon(store, *rig.serve_vhost(tmp_path / "port"), "--flow-file", "none") as daemon:
        served = daemon.get("/metrics")[1]
    assert set(re.findall(r"ringside_\w+", expressions)) <= set(
        re.findall(r"^\w+", served, re.MULTILINE))
    assert set(re.search(r'reason=~"(.*?)"', expressions)[1].split("|")) <= set(
        re.findall(r'reason="(\w+)"', served))
