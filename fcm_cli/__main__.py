from fcm_cli.cli.main import fcm

if __name__ == "__main__":
    fcm(prog_name="fcm")
