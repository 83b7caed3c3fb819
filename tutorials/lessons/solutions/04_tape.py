"""Solutions to lesson 4."""


def divide(x1, x2):
    return x1 / x2, lambda g: (g / x2, -g * x1 / x2**2)


def played_by_hand():
    # Forward: w x = 6, then 6 + b = 5, then 5 w = 10.
    # Step 3 gives w = 2 to the sum, and 5 to w. Step 2 passes the 2 on to w x and to b. Step 1 gives 2 x = 6 to w.
    return 5 + 6, 2
