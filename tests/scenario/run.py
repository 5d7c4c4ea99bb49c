#!/usr/bin/env python3
"""Runs the tests in tests/**/test_*.py against build/sonde. See --help."""

import sys

from harness.runner import main

sys.exit(main())
