"""Studies and models store the version of the rules that read their data, and are read by it ever after.

A change to the features, labels or fingerprint of data that could be read before needs a new version.

1. The first.
2. Negative amounts, dates in any order, durations, Parquet's categories and index, and codes that have lost their
   zeros. A column's marks and order of day and month are stored. An image folder's fingerprint covers its split.
3. Dates give their weekday, month and hour. Copies of a row stay on one side of a split. Free text is used.
   Full-width digits are digits.
4. 90% is 0.9. Currencies, units and bounds such as >120 give flags, and a few stand-in words cost no column its
   numbers. Row counters are left out. A column named target or label is the default target, in which NA is missing.
   Digits that are typed as text are classes or categories. Names in another Unicode form or width are the same,
   and so are classes whose words differ in letter case. Merged cells are filled, and no data row is a header.
   N-grams fall into buckets, and rare categories are hashed.
   Rows are held out by a date that sorts them, and by a column that names people.
   AVIF, HEIC and other image files are read. Pixels of more than 8 bits are scaled by the training images' range.
   An encoder's own pooling, layers, prompt and preprocessing are followed.
"""

FIRST_READING = 1
THIRD_READING = 3
FOURTH_READING = 4
READING = 4
