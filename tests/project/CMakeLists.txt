leap_add_pytest(project_checks test_checks.py)
leap_add_pytest(project_docs test_docs.py)
