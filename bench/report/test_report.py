import unittest
from xml.etree import ElementTree

from bench.options import Results
from bench.report import chart, numbers, rows, tables


def run_of(**parts: Results) -> rows.Run:
    options = {"count": 100, "resident": 250}
    return {"command": "make bench", "bowline": "B", "machine": "M", "options": options, "parts": parts}


def cni(add_ms: float, crowded_ms: float, del_ms: float) -> dict[str, float]:
    return {"empty_add_ms": add_ms, "crowded_add_ms": crowded_ms, "empty_del_ms": del_ms}


def mesh(mb_per_s: float, sidecar_mb: float) -> rows.Run:
    ours = {"mb_per_s": mb_per_s, "connections_per_s": 3000, "sidecar_mb": sidecar_mb, "fresh_sidecar_mb": 1}
    ours |= {"health_to_proxy_most_ms": 9, "health_to_dns_most_ms": 9}
    return run_of(mesh={"Bowline": ours, "Peer": {"mb_per_s": 100, "connections_per_s": 1000}})


def cells(run: rows.Run) -> list[list[str]]:
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in tables.summary(run).splitlines()]


CNI = run_of(cni={"Bowline": cni(10, 10, 10), "First": cni(150, 399.99, 5), "A & B": cni(20, 900, 30)})


class Report(unittest.TestCase):
    def test_only_the_first_peer_is_judged_and_a_near_miss_is_not_rounded_up(self) -> None:
        for row in (
            ["Plugin chain ADD, empty host", "10.0 ms", "First", "150 ms", "15.0", "15", "yes"],
            ["ADD beside 250 sandboxes", "10.0 ms", "First", "400 ms", "39.9", "40", "no"],
            ["Plugin chain DEL", "10.0 ms", "First", "5.00 ms", "0.50", "15", "no"],
            ["ADD beside 250 sandboxes", "A & B", "900 ms", "90.0"],
        ):
            self.assertIn(row, cells(CNI))

    def test_more_of_a_rate_is_better(self) -> None:
        self.assertEqual([row.peers[0].ratio for row in rows.comparisons(mesh(50, 1))], [0.5, 3])

    def test_without_peers_nothing_is_judged(self) -> None:
        self.assertIn(["Plugin chain DEL", "3.00 ms"], cells(run_of(cni={"Bowline": cni(1, 2, 3)})))

    def test_a_floor_or_a_limit_fails_the_run_and_a_missed_goal_does_not(self) -> None:
        self.assertEqual(rows.breaches(mesh(90, 2)), [])
        self.assertEqual(
            rows.breaches(mesh(79, 2.1)),
            ["mesh: mb_per_s is below 0.8 of the peer's", "mesh: sidecar_mb is above 2"],
        )

    def test_a_figure_of_nothing_has_a_ratio(self) -> None:
        self.assertEqual(numbers.ratio(rows.advantage(0, 18, "% of a core")), "∞")

    def test_the_chart_labels_every_bar_and_a_loss_points_left(self) -> None:
        svg = ElementTree.fromstring(chart.draw(rows.comparisons(CNI)))
        labels = {"".join(it.itertext()) for it in svg.findall("{*}text")}
        self.assertLessEqual({"15.0 First", "2.00 A & B", "39.9 First", "0.50 First"}, labels)
        *_, short, lost = (it.attrib for it in svg.findall(f"{{*}}rect[@fill='{chart.SHORT}']"))
        self.assertAlmostEqual(float(lost["x"]) + float(lost["width"]), float(short["x"]), delta=0.2)
