"""Run fuzz targets side by side, each in a process that is started again after a crash or a hang."""

import argparse
import faulthandler
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from multiprocessing.connection import wait
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from fuzz.targets import TARGETS, run_case

HANG_CPU_SECONDS = 30
PROCESSES = multiprocessing.get_context("fork")


class Campaign:
    """One target's consecutive seeds. The counts are shared, so that they outlast the process."""

    def __init__(self, name, first_seed, deadline):
        self.name, self.first_seed, self.deadline = name, first_seed, deadline
        self.n_cases, self.n_compared, self.n_failed = (PROCESSES.RawValue("q") for _ in range(3))
        self.cpu_seconds = PROCESSES.RawValue("d")

    def start(self):
        self.process = PROCESSES.Process(target=self.work)
        self.process.start()

    def is_due(self):
        return self.n_cases.value == 0 or time.monotonic() < self.deadline

    def work(self):
        faulthandler.enable()
        faulthandler.register(signal.SIGVTALRM, chain=True)
        earlier = self.cpu_seconds.value
        while self.is_due():
            signal.setitimer(signal.ITIMER_VIRTUAL, HANG_CPU_SECONDS)
            self.n_cases.value += 1
            with tempfile.TemporaryDirectory(prefix="fasttok-fuzz-") as folder:
                try:
                    self.n_compared.value += run_case(self.name, self.seed(), Path(folder))
                except Exception:
                    self.report(traceback.format_exc())
            self.cpu_seconds.value = earlier + time.process_time()

    def seed(self):
        return self.first_seed + self.n_cases.value - 1

    def report(self, cause):
        self.n_failed.value += 1
        replay = f"python tests/fuzz/run.py {self.name} --seed {self.seed()} --seconds 0"
        print(f"{cause}FAILED; replay with: {replay}\n", flush=True)


def run(campaigns):
    running = list(campaigns)
    for campaign in running:
        campaign.start()
    while running:
        ended = wait([campaign.process.sentinel for campaign in running])
        for campaign in [campaign for campaign in running if campaign.process.sentinel in ended]:
            campaign.process.join()
            if campaign.process.exitcode:
                campaign.report(f"the process ended with code {campaign.process.exitcode}\n")
            if campaign.is_due():
                campaign.start()
            else:
                running.remove(campaign)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=60, help="wall time; 0 runs one case")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first case")
    args = parser.parse_args()
    if unknown := set(args.targets) - set(TARGETS):
        parser.error(f"unknown target {min(unknown)!r}")
    os.environ.update(TOKENIZERS_PARALLELISM="false", RUST_BACKTRACE="0")
    deadline = time.monotonic() + args.seconds
    campaigns = [Campaign(name, args.seed, deadline) for name in args.targets or TARGETS]
    run(campaigns)
    print(f"{'target':16}{'cases':>10}{'compared':>10}{'failed':>10}{'CPU s':>10}")
    for campaign in campaigns:
        counts = campaign.n_cases, campaign.n_compared, campaign.n_failed, campaign.cpu_seconds
        print(f"{campaign.name:16}" + "".join(f"{count.value:10,.0f}" for count in counts))
    return any(campaign.n_failed.value for campaign in campaigns)


if __name__ == "__main__":
    sys.exit(main())
