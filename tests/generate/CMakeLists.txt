leap_add_pytest(generate test_generate.py)
