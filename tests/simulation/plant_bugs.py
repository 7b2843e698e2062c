#!/usr/bin/python3
"""Shows that the fault simulation and the unit tests can fail: plants bugs, one at a time, in a copy of the source."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SEEDS = 500  # as many as CI runs

BUGS = {  # file, sound text, planted text
    "an agreement stops one window early": (
        "consensus/ratio_consensus.cpp", "push_.range = held_in_window_;", "push_.range = held_ratio();"),
    "the product is not checked": (
        "sink/multiply/collector.cpp", "if (excess.over_usual <= 1) co_return",
        "if (excess.over_usual >= 0) co_return"),
    "a lost result is never sent again": (
        "agent/jobs/result_jobs.cpp", "return sent.second <= receipt.acknowledged;", "return sent.second == 0;"),
    "a backlog shapes a stored layout": (
        "agent/agent.cpp", "!proposal.is_lasting && !proposal.ignores_backlog", "!proposal.ignores_backlog"),
    "a lease never runs out": (
        "agent/jobs/job_queue.cpp", "has_expired(now)", "has_expired(now - 1h)"),
    "the audit blames the next agent": (
        "compute/coding/decoder.cpp", "std::optional(best)", "std::optional(HolderId((best + 1) % layout_.holders))"),
    "a commit is answered before it is on disk": (
        "agent/storage/commit_participant.cpp", "if (!is_flushed()) return;", ""),
    "a prepared entry is forgotten at a restart": (
        "agent/storage/state_files.cpp", 'is_ours(file.name, ".entry") || is_ours(file.name, ".prepared")',
        'is_ours(file.name, ".entry")'),
    "a stored product is not checked": (
        "compute/coding/summa_check.cpp", "if (error > threshold()) return false;",
        "if (threshold() < 0) return false;"),
    "a partial sum is not checked": (
        "sink/multiply/transposed_round.cpp", "if (excess.over_possible > 1) {", "if (excess.over_possible < 0) {"),
    "the subrows of a sparse row are not all added up": (
        "compute/sparse/subrows.cpp", "sums.assign(whole, whole + width);", "sums.assign(width, 0);"),
    "a sparse block from the wire is not validated": (
        "agent/jobs/job.cpp", "if (shard_->is_valid(block)) return;", "if (shard_->has(block)) return;"),
    "an agent votes for two appends": (
        "agent/storage/store.cpp", "std::ranges::none_of(prepared_, is_rival)",
        "std::ranges::count_if(prepared_, is_rival) < 2"),
    "a drained agent takes new blocks": (
        "agent/agent.cpp", "storing_.at(now_) != Storing::yes && jobs_.would_start_storing(open)",
        "storing_.at(now_) == Storing::no && jobs_.would_start_storing(open)"),
    "a drain does not wait for an upload": (
        "sink/upkeep/drain.cpp", "if (matrices.empty() && !status.has_uploads && !status.has_prepared) co_return;",
        "if (matrices.empty()) co_return;"),
    "a rebalancing takes a segment that was replaced for lost": (
        "sink/catalog/rebalance.cpp", "races_max = 64;", "races_max = 0;"),
    "a drain leaves the node among the voters": (
        "sink/catalog/append_vote.cpp", "voters.erase(std::ranges::find_if(voters, is_leaving));", ""),
    "a vote that may have been forgotten counts in a majority": (
        "sink/catalog/append_vote.cpp", "2 * count(append.electors, true)", "2 * count(append.electors, false)"),
    "a handle keeps the segments that a merge has replaced": (
        "sink/catalog/stored.cpp", "if (!segment.covers(known)) return false;",
        "if (segment.range() != known.range()) return false;"),
    "a merge does not say that its rows were rebuilt": (
        "sink/store/merge.cpp", "entry.was_rebuilt = std::ranges::any_of(run, &Entry::was_rebuilt);", ""),
    "a removal is acknowledged though only an absent node's disk could undo it": (
        "sink/catalog/catalog.cpp", "return reply && !reply->has_leftovers;",
        "return !reply || !reply->has_leftovers;"),
    "the entries that scaling rounds are not kept": (
        "compute/coding/encoder.cpp", "if (held == values[column]) continue;", "if (std::isfinite(held)) continue;"),
    "a read-only client may write": (
        "agent/agent.cpp", "message.sender.is_read_only ? write_request_in(message)",
        "message.sender.id == 0 ? write_request_in(message)"),
    "a GPU multiplies a freed block in place of the new one at its address": (
        "compute/accelerator/block_cache.cpp", " && !chunk->blocks[index].second.expired()", ""),
    "a repair builds on a block that fails its hash": (
        "agent/transfer/pull_server.cpp", "piece.index == 0 ? shard.verify(block) : ", ""),
}


def catcher(copy):
    """The first seed or test case that fails."""
    for target, command, mark in (
        ("simulate_faults", [copy / "build/tests/simulate_faults", "0", str(SEEDS)], "seed "),
        ("unit_tests", ["ctest", "--test-dir", copy / "build", "--output-on-failure", "-E", "faults"], "TEST CASE"),
    ):
        subprocess.run([copy / "tools/build", "release", target], check=True, capture_output=True)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as test:
            found = next((line.strip() for line in test.stdout if line.startswith(mark)), None)
            test.terminate()
        if found:
            return found
    return None


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "prorata"
        shutil.copytree(ROOT, copy, ignore=lambda parent, _: ["build", ".git"] if Path(parent) == ROOT else [])
        for name, (file, sound, planted) in BUGS.items():
            text = (copy / file).read_text()
            assert text.count(sound) == 1, f"{file} has changed; plant '{name}' anew"
            (copy / file).write_text(text.replace(sound, planted))
            found = catcher(copy)
            (copy / file).write_text(text)
            missed += found is None
            print(f"{name}: {'caught by ' + found if found else 'MISSED'}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
