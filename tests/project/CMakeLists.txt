leap_add_pytest(project_checks test_checks.py)
