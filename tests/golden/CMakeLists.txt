leap_add_pytest(golden test_golden.py)
