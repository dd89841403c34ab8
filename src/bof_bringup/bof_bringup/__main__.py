from bof_bringup.cli import main

main(prog_name="bof")
