"""Train, resume or test a Gluon model: `python train.py --help`."""

from trainer.commands.main import run

if __name__ == "__main__":
    run()
