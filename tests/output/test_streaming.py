from functools import partial

import dask

from dtc.output.streaming import in_order
from dtc.progress import listening


def test_results_come_in_order_and_tasks_do_not_run_far_ahead():
    started, heard = [], []

    def task(number):
        started.append(number)
        return number

    tasks = [partial(task, number) for number in range(50)]
    with dask.config.set(num_workers=3), listening(lambda *news: heard.append(news)):
        for position, result in enumerate(in_order(tasks)):
            assert result == position
            assert len(started) <= position + 6
    assert heard[-1] == ("writing", 50, 50)
