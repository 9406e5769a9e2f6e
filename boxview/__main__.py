from boxview.cli.launch import run

run()
