"""The parts of the Controller."""
