"""The Wireshark dissector, under tshark."""

import re
import struct

import pytest
from scapy.layers.inet import IP, UDP
from scapy.utils import wrpcap

from harness import ROOT, run

GOLDEN = [bytes.fromhex("".join(re.findall(rf"^{side} (.*)", block, re.MULTILINE)))
          for block in re.findall(r"```packets\n(.*?)```", (ROOT / "docs/protocol.md").read_text(),
                                  re.DOTALL)
          for side in "><"]
DISSECTOR = ROOT / "packaging/ringside.lua"
FIELDS = re.findall(r'^field\("(\w+)"', DISSECTOR.read_text(), re.MULTILINE) + ["truncated"]


@pytest.fixture
def dissect(tmp_path):
    def dissect(datagrams, port=7420):
        """For each, the fields that it has."""
        wrpcap(str(tmp_path / "capture"), [
            IP(src="192.0.2.1", dst="192.0.2.2") / UDP(sport=40000, dport=port) / datagram
            for datagram in datagrams])
        columns = [f"ringside.{name}" for name in FIELDS] + ["_ws.col.Info", "_ws.lua.error"]
        shown = run("tshark", "-n", "-r", tmp_path / "capture", "-X", f"lua_script:{DISSECTOR}",
                    "-T", "fields", *(f"-e{column}" for column in columns)).stdout
        shown = re.sub(r"\bFalse\b", "0", re.sub(r"\bTrue\b", "1", shown))  # from Wireshark 4.2
        packets = [{name: value for name, value in zip([*FIELDS, "info", "error"], line.split("\t"))
                    if value} for line in shown.split("\n")[:-1]]
        assert len(packets) == len(datagrams)
        assert [packet for packet in packets if "error" in packet] == []
        return packets
    return dissect


def assert_has(packet, **fields):
    assert {name: packet.get(name) for name in fields} == fields


@pytest.mark.parametrize("port", [7420, 40001])
def test_the_manual_s_examples_read_as_it_says_on_any_port(dissect, port):
    packets = dissect(GOLDEN, port)
    keys, hashes, no_room, full, page, description = zip(packets[::2], packets[1::2])
    for packet in packets:
        assert_has(packet, id="0x11223344", version="1", truncated=None)
    for reply in packets[1::2]:
        assert_has(reply, epoch="7", lineage="0x0123456789abcdef", valid_for="9500", width="2",
                   digest="0xeababeb2b2f229a4", reply="1", padding=None)
    assert_has(keys[0], key="user:1,user:2", info="keys request ring=0 count=2 epoch=6")
    assert_has(keys[1], node="1,0,2,0", role="1,2,1,2", down="0,0,0,0", client_older="1")
    assert_has(hashes[0], hash="0x3b577afd7fed9501", hash_function="1")
    assert_has(hashes[1], node="1,0", client_older="0")
    assert_has(no_room[1], room="50", info="keys no_room ring=0 count=0 epoch=7")
    assert_has(full[0], full="1", padding="00" * 42)
    assert_has(full[1], node_id="b,a", zone="west,east", address="10.0.0.2:6379,10.0.0.1:6379",
               role="1,2")
    assert_has(page[0], first_node="1")
    assert_has(page[1], node="1,2", node_id="b,c")
    assert_has(description[0], name="kv")
    assert_has(description[1], name="kv", replicas="2", node_count="3", hash_function="1")


def test_wide_rows_marks_and_unusual_keys_are_read(dissect):
    header = GOLDEN[3][:46] + bytes([5, 0])
    wide, keys = dissect([
        header + struct.pack("<I5H", 0x43A15, 300, 1, 2, 3, 0),
        GOLDEN[0][:48] + b"\0\0" + b"\3\0" + "é".encode() + b"x"])
    assert_has(wide, node="300,1,2,3", role="1,2,3,4", down="0,1,0,0", hot="1",
               under_replicated="1", short_of_zones="0", no_owner="0", padding=None)
    assert_has(keys, key=",éx", key_bytes="c3a978", truncated=None)


def test_damaged_packets_are_marked_and_never_break_it(dissect, rng):
    cut = [reply[:size] for reply in GOLDEN[1::2] for size in range(48, len(reply))]
    foreign = [GOLDEN[0][:47], b"GNIR" + GOLDEN[0][4:]]
    mangled = [bytes(rng.randrange(256) if at > 4 and rng.random() < 0.1 else byte
                     for at, byte in enumerate(packet)) for packet in GOLDEN * 30]
    packets = dissect(foreign + cut + mangled)
    assert not any("version" in packet for packet in packets[:2])
    assert all("truncated" in packet for packet in packets[2:2 + len(cut)])
    assert all("version" in packet for packet in packets[2:])
