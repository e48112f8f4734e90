"""What a competent user of scikit-learn would run on a table."""

import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler


def one_hot(table):
    """Numbers with their medians for missing cells, and an indicator for each level."""
    numbers = pd.get_dummies(table, dtype=float)
    return numbers.fillna(numbers.median())


def standardised(table):
    return StandardScaler().fit_transform(one_hot(table).to_numpy(float))


def kmeans(rows, k):
    return KMeans(k, n_init=10, random_state=0).fit_predict(rows)
