"""Studies and models store the version of the rules that read their data, and are read by it ever after.

A change to the features, labels or fingerprint of data that could be read before needs a new version.

1. The first.
2. Negative amounts, dates in any order, durations, Parquet's categories and index, and codes that have lost their
   zeros. A column's marks and order of day and month are stored. An image folder's fingerprint covers its split.
3. Dates give their weekday, month and hour. Copies of a row stay on one side of a split. Free text is used.
   Full-width digits are digits.
"""

FIRST_READING = 1
THIRD_READING = 3
FOURTH_READING = 4
READING = 4
