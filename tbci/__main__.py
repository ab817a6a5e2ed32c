from tbci.cli import main

main(prog_name="tbci")
