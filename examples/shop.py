"""Kernels over shoppers' baskets, which hold different numbers of items. `./dev demo` runs them."""

import serrate as sr


def basket_summary(price: sr.Tensor, rating: sr.Tensor) -> tuple[sr.Tensor, sr.Tensor]:
    """What each shopper spent, and each basket's price as seen through attention to its ratings."""
    attention = sr.softmax(rating, 1)
    return price.sum(1), (attention * price).sum(1)
