"""The reprs of what the library reports: as text for a terminal, and as HTML for a notebook."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _core
from ._core import format_bytes, format_seconds, printable

_ROWS_MAX = 60  # of a table; the middle of a longer one is left out


class Table(NamedTuple):
    rows: list[list[str]]  # a heading first. The first column has names, and the others mostly numbers
    remarks: Sequence[str] = ()

    def as_text(self) -> str:
        rows = self._shortened()
        table = [_core.format_table("<".ljust(len(rows[0]), ">"), rows)] if rows else []
        return "\n".join([*table, *self.remarks])

    def as_html(self) -> str:
        lines = []
        for number, row in enumerate(self._shortened()):
            tag = "td" if number else "th"
            sides = ["left", *["right"] * len(row)]
            cells = (f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>' for side, cell in zip(sides, row))
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return f"<table>{''.join(lines)}</table><p>{'<br>'.join(map(html.escape, self.remarks))}</p>"

    def _shortened(self) -> list[list[str]]:
        if len(self.rows) <= _ROWS_MAX:
            return self.rows
        return [*self.rows[:_ROWS_MAX // 2], ["..."] * len(self.rows[0]), *self.rows[-_ROWS_MAX // 2:]]


def warning_lines(warnings: Sequence[str]) -> list[str]:
    return [f"warning: {warning}" for warning in warnings]


class MatrixList(list[_core.MatrixInfo]):
    """What Cluster.ls() returns."""


def _type_of(info: _core.MatrixInfo) -> str:
    held = "" if info.dtype.startswith("complex") or info.storage == info.dtype else f" held as {info.storage}"
    return ("" if info.nonzeros is None else "sparse ") + info.dtype + held


def _state_of(info: _core.MatrixInfo) -> str:
    return info.state + (f" {info.progress:.0%}" if info.state in ("repairing", "rebalancing") else "")


def _tabulate_matrices(matrices: MatrixList) -> Table:
    rows = [
        [printable(info.name), "{} x {}".format(*info.shape), _type_of(info), format_bytes(info.bytes),
         _state_of(info), str(info.can_lose) if info.can_lose >= 0 else "-"]
        for info in matrices
    ]
    return Table([["name", "shape", "type", "size", "state", "can lose"], *rows]) if rows else Table([], ["[]"])


def _tabulate_status(status: _core.ClusterStatus) -> Table:
    rows = [["agent", "address", "state", "GFLOP/s", "share", "memory"]]
    for agent in status.agents:
        memory = f"{format_bytes(agent.memory_used)} of {format_bytes(agent.memory)}"
        figures = ["up", f"{agent.capacity:.1f}", f"{agent.share:.1%}", memory] if agent.up else ["down", "", "", ""]
        rows.append([printable(agent.name), printable(agent.address), *figures])
    up = sum(agent.up for agent in status.agents)
    troubles = [f"{printable(agent.name)}: {agent.trouble}" for agent in status.agents if not agent.up]
    summary = f"{up} of {len(status.agents)} up, {'settled' if status.settled else 'not settled'}"
    return Table(rows, [summary, *troubles, *warning_lines(status.warnings)])


def _stages_of(timing: _core.Timing) -> str:
    stages = "agreeing", "sending", "computing", "receiving", "checking"
    return ", ".join(f"{stage} {format_seconds(getattr(timing, stage))}" for stage in stages)


def _tabulate_report(report: _core.Report) -> Table:
    rows = [
        [printable(agent.name), f"{agent.share:.1%}", str(agent.rows_computed), format_seconds(agent.seconds)]
        for agent in report.agents
    ]
    remarks = [f"{format_seconds(report.seconds)}, with {report.rows_rebuilt} rows rebuilt from parity"]
    remarks += [_stages_of(report.timing), *filter(None, [report.bottleneck]), *warning_lines(report.warnings)]
    return Table([["agent", "share", "rows", "time"], *rows], remarks)


def _describe_agent(agent: _core.AgentStatus) -> str:
    state = f"{agent.capacity:.1f} GFLOP/s, share {agent.share:.1%}" if agent.up else f"down: {agent.trouble}"
    return f"<agent {agent.name!r} at {agent.address}, {state}>"


def _describe_part(part: _core.AgentReport) -> str:
    return f"<agent {part.name!r}, share {part.share:.1%}, {part.rows_computed} rows in {format_seconds(part.seconds)}>"


def _describe_matrix(info: _core.MatrixInfo) -> str:
    size = format_bytes(info.bytes)
    return f"<matrix {info.name!r}, shape {info.shape}, {_type_of(info)}, {size}, {_state_of(info)}>"


def _describe_rebalanced(done: _core.Rebalanced) -> str:
    moved = f"{done.blocks_moved} of {done.blocks} blocks moved ({format_bytes(done.bytes_moved)})"
    return f"<rebalanced {done.matrix.name!r}: {moved}, {done.blocks_rebuilt} rebuilt>"


def _describe_block_times(times: _core.BlockTimes) -> str:
    return f"<{times.count} batches, with a median of {format_seconds(times.median)} for {times.rows} rows>"


def _show_as_table(kind: Any, tabulate: Callable[[Any], Table]) -> None:
    kind.__repr__ = lambda self: tabulate(self).as_text()
    kind._repr_html_ = lambda self: tabulate(self).as_html()


def _show_as_line(kind: Any, describe: Callable[[Any], str]) -> None:
    kind.__repr__ = describe


_show_as_table(MatrixList, _tabulate_matrices)
_show_as_table(_core.ClusterStatus, _tabulate_status)
_show_as_table(_core.Report, _tabulate_report)
_show_as_line(_core.AgentStatus, _describe_agent)
_show_as_line(_core.AgentReport, _describe_part)
_show_as_line(_core.MatrixInfo, _describe_matrix)
_show_as_line(_core.Rebalanced, _describe_rebalanced)
_show_as_line(_core.BlockTimes, _describe_block_times)
_show_as_line(_core.Timing, lambda timing: f"<{_stages_of(timing)}>")
