"""Run each fuzz target for a set CPU time, in a process that is started again after a crash or a hang."""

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
# The time of a case that crashes is not counted, so a target that always crashes would never end.
MAX_CRASHES = 20
PROCESSES = multiprocessing.get_context("fork")


class Campaign:
    """One target's consecutive seeds. The counts are shared, so that they outlast the process."""

    def __init__(self, name, first_seed, cpu_budget):
        self.name, self.first_seed, self.cpu_budget = name, first_seed, cpu_budget
        self.n_cases, self.n_compared, self.n_failed = (PROCESSES.RawValue("q") for _ in range(3))
        self.cpu_seconds = PROCESSES.RawValue("d")

    def start(self):
        self.process = PROCESSES.Process(target=self.work)
        self.process.start()

    def is_due(self):
        return self.n_cases.value == 0 or self.cpu_seconds.value < self.cpu_budget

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


def run(campaigns, n_jobs):
    """Yield each campaign as it ends."""
    waiting, running = list(campaigns), {}
    while waiting or running:
        while waiting and len(running) < n_jobs:
            campaign = waiting.pop(0)
            campaign.start()
            running[campaign.process.sentinel] = campaign
        for campaign in map(running.pop, wait(list(running))):
            campaign.process.join()
            if campaign.process.exitcode:
                campaign.report(f"the process ended with code {campaign.process.exitcode}\n")
            if campaign.is_due() and campaign.n_failed.value < MAX_CRASHES:
                waiting.insert(0, campaign)
            else:
                yield campaign


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=60, help="CPU time per target; 0 runs one case")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets to run at once")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first case")
    args = parser.parse_args()
    if unknown := set(args.targets) - set(TARGETS):
        parser.error(f"unknown target {min(unknown)!r}")
    os.environ.update(TOKENIZERS_PARALLELISM="false", RUST_BACKTRACE="0")
    campaigns = [Campaign(name, args.seed, args.seconds) for name in args.targets or TARGETS]
    print(f"{'target':16}{'cases':>10}{'compared':>10}{'failed':>10}{'CPU s':>10}", flush=True)
    for campaign in run(campaigns, args.jobs):
        counts = campaign.n_cases, campaign.n_compared, campaign.n_failed, campaign.cpu_seconds
        print(f"{campaign.name:16}" + "".join(f"{count.value:10,.0f}" for count in counts), flush=True)
    return any(campaign.n_failed.value for campaign in campaigns)


if __name__ == "__main__":
    sys.exit(main())
