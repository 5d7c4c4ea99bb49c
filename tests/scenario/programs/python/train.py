import random

history = []


def load(size):
    return [random.random() for _ in range(size)]


def loss(batch):
    total = 0
    for value in batch:
        total += (value - 0.5) ** 2
    return total


def train():
    for step in range(300):
        batch = sorted(load(10000))
        history.append(f"step {step}: {loss(batch)}")


train()
