"""Synthetic hearts with their scans, and a model that is trained on them once for all the tests."""

from functools import cache

import numpy as np

import shapestudio as ss

TRAINED, UNSEEN = range(8), range(8, 11)


@cache
def scan(case):
    return ss.synthetic_heart_scan(case, subdivisions=2)


def cohorts():
    names, first = tuple(f"case{case}" for case in TRAINED), scan(0).truth
    return {
        name: ss.Cohort(names, np.array([scan(case).truth[name].points for case in TRAINED]), first[name].faces, name)
        for name in first
    }


@cache
def model():
    images = {f"case{case}": scan(case).image for case in TRAINED[:6]}
    return ss.train(cohorts(), images, labels={"lv": 3, "rv": 1, "epi": 2}, effort=0.15)
