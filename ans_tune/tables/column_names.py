"""What a column's name says of it."""

import re

ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|idx|index|key)|column 1|unnamed: 0|row|no\.?|#)|.*[a-z](Id|ID)")
COUNTER_NAME = re.compile(r"(?i:.*(id|number|num|no|nr))")
ROW_NUMBER_NAME = re.compile(
    r"(?i)[ni#]|counter|(row|line|record|rec|obs|seq|serial|s|sr|sl)?[ _.-]*(id|idx|index|no|nr|num|number)?\.?"
)
RANK_NAME = re.compile(r"(?i).*(rank|position|place).*")
BIRTH_NAME = re.compile(r"(?i)birth|born|dob")
TIME_NAME = re.compile(
    r"(?i)t|(.*[ _.-])?(ts|date|datetime|time|timestamp|timestep|yr|period|"
    r"(year|quarter|month|week|day|hour|minute|second)s?)([ _.-].*)?"
)


def words_of(name: str) -> list[str]:
    """`PatientID`, `patient_id` and `Patient Id` all give patient and id."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
