"""Solutions to lesson 3."""


def std_backward(x, g):
    # 1 / (2 std) times 2 c / n. It is 0 / 0 when all the points are equal, which is why ms.root exists.
    return g * (x - x.mean()) / (len(x) * x.std())


def range_backward(x, g):
    top, bottom = x == x.max(), x == x.min()
    return g * (top / top.sum() - bottom / bottom.sum())


def centre_backward(x, g):
    # The backward pass of centring is centring. Chain it with k c^(k-1) / n, and you have moment k's gradient.
    return g - g.mean()
