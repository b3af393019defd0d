leap_add_pytest(modes test_modes.py)
