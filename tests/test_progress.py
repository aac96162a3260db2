from tokenloom.progress import ProgressBar


def test_each_phase_is_shown_in_its_unit(use_terminal):
    terminal = use_terminal()
    with ProgressBar(enabled=False) as bar:
        bar.update("Reading", 1, 2)
    assert terminal.getvalue() == ""
    with ProgressBar() as bar:
        bar.update("Reading", 1000, 4000, in_bytes=True)
        bar.update("Counting", 2000, None)
        bar.update("Merging", 1, 3000)
        bar.update("Merging", 1500, 3000)
    for part in ("Reading", "1.0/4.0 kB", "Counting", "2.0/? kB", "Merging", "1,500 of 3,000"):
        assert part in terminal.getvalue()
