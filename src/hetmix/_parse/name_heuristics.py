"""What a column's name suggests. The word lists are in `name_words.toml`."""

import re
import tomllib
import unicodedata
from importlib import resources


def _read_word_lists() -> dict[str, dict[str, frozenset[str]]]:
    text = resources.files("hetmix._parse").joinpath("name_words.toml").read_text("utf-8")
    return {
        section: {key: frozenset(words) for key, words in lists.items()}
        for section, lists in tomllib.loads(text).items()
    }


WORD_LISTS = _read_word_lists()
_WORDS = WORD_LISTS["columns"]
_GLUED_WEIGHTS = {start + end for start in _WORDS["sampling"] for end in _WORDS["weight"]}
# Headings in other languages, in lower case, without accents and without spaces.
_PERSONS_NAME = re.compile(
    r"(vor|nach|familien|geburts|patienten|kunden|zu)name|prenom|nomdefamille|nomdupatient"
    r"|nomcomplet|apellidos?|nombrecompleto|cognome|sobrenome|nomecompleto|(achter|voor)naam"
    r"|(efter|etter|for)na(mn|vn)|(suku|etu)nimi|nazwisko|imie|prijmeni|vezeteknev|soyadi?|adsoyad"
    r"|фамилия|имя|фио|отчество|прізвище|επωνυμο|姓名|氏名|名前|姓|성명|이름|الاسم|اسمالعايلة|שםמשפחה"
)
_PHONE = re.compile(
    r"(tele|cell|mobile)?phone|fax|tel|mobile?|handy|celular|movil|telefo+n[eo]?(nummer|nr)?"
    r"|телефон|电话|手机|電話(番号)?|전화(번호)?"
)
_CLINICAL_CODE = re.compile(
    r"(.* )?((icd ?(9|10|11)( ?cm)?|snomed)( code)?"
    r"|(icd|cpt|drg|dx|diag|diagnosis|procedure) ?code) ?\d*|(dx|diag|diagnosis) ?\d+"
)


def _words(name: str) -> list[str]:
    """The words of a name in lower case, split at punctuation, digits and camel case."""
    return re.findall(r"(?:^[0-9]+)?[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def words_in(name: str) -> set[str]:
    """The words of a name or a label, in lower case and without digits."""
    return {word.lstrip("0123456789") for word in _words(name)}


def names_identifier(name: str, are_distinct: bool = False) -> bool:
    words = _words(name)
    if not words:
        return False
    if {words[0], words[-1]} & (_WORDS["identifier"] | _WORDS["person_id"]):
        return True
    if len(words) == 2 and words[0] in _WORDS["unit"] and words[1] in _WORDS["key"]:
        return True
    if (
        len(words) > 1
        and words[-2] in _WORDS["register"]
        and words[-1] in _WORDS["key"] - {"index"}
    ):
        return True
    if len(words) == 1 and _glued_identifier(words[0]):
        return True
    if len(words) == 1 and words[0] in _WORDS["identifier_alone"]:
        return True
    is_key = words[-1] in _WORDS["key"] - {"index", "number", "num", "nbr"}
    is_row_label = len(words) == 1 and words[0] in _WORDS["identifier_if_distinct"]
    return are_distinct and (is_key or is_row_label)


def _glued_identifier(word: str) -> bool:
    """Whether one word names an identifier, as "patientid", "pidnum" and "subjno" do."""
    stems = _WORDS["unit"] | _WORDS["person_id"] | _WORDS["identifier_stem"]
    ends = _WORDS["identifier_ending"]
    return any(word.endswith(end) and word.removesuffix(end) in stems for end in ends)


def names_person(name: str) -> bool:
    """Whether an identifier is a patient's, a customer's or the like, and not their kind's."""
    words = _words(name)
    whose = [word for word in words if word not in _WORDS["key"] | {"id", "uuid", "guid"}][-1:]
    is_register = bool({*whose} & _WORDS["register"]) and words[-1] != "code"
    is_person = any(
        word in _WORDS["unit"] | _WORDS["person_id"] or _glued_identifier(word) for word in whose
    )
    return words == ["id"] or is_register or is_person


def names_place(name: str) -> bool:
    """Whether a group is a place with many people, as a clinic or a village is."""
    whose = [word for word in _words(name) if word not in _WORDS["key"] | {"id", "name"}][-1:]
    return not _WORDS["place"].isdisjoint(whose)


def _folded(name: str) -> str:
    """The letters of a name, in lower case and without accents."""
    plain = re.sub("[\u0300-\u036f\u0653-\u0655]", "", unicodedata.normalize("NFKD", name))
    return re.sub(r"[\W\d_]", "", unicodedata.normalize("NFC", plain).casefold())


def names_persons_name(name: str) -> bool:
    start, is_name, end = "".join(_words(name)).rpartition("name")
    whose = _WORDS["name_part"] | _WORDS["unit"] | _WORDS["people"]
    is_english = bool(is_name) and not end and not whose.isdisjoint([start, *_words(name)[-2:-1]])
    return is_english or _PERSONS_NAME.fullmatch(_folded(name)) is not None


def names_name(name: str) -> bool:
    """Whether the heading is just "name", which may be that of a person or a thing."""
    return _folded(name) in _WORDS["name"]


def names_people(name: str) -> bool:
    """Whether the heading is "client" or the like, so that the column may hold names."""
    return _folded(name) in _WORDS["unit"] | _WORDS["people"] | _WORDS["people_not_english"]


def names_title(name: str) -> bool:
    """Whether the heading ends in "name" or "title", as for the names of things."""
    return bool({*_words(name)[-1:]} & {"name", "title"})


def names_thing(name: str) -> bool:
    return bool(set(_words(name)) & (_WORDS["thing"] | _WORDS["category"]))


def names_place_or_kind(name: str) -> bool:
    is_place = names_postcode(name) or names_year(name)
    return is_place or names_clinical_code(name) or names_thing(name)


def names_personal_detail(name: str) -> bool:
    return bool(set(_words(name)) & _WORDS["contact"]) or names_phone(name)


def names_phone(name: str) -> bool:
    words = [word for word in _words(name) if word not in _WORDS["key"]]
    is_last = any(word.endswith(("phone", "fax")) for word in words[-1:])
    return is_last or any(map(_PHONE.fullmatch, ["".join(words), _folded(name)]))


def names_amount(name: str) -> bool:
    return bool(set(_words(name)) & _WORDS["amount"])


def names_survey_weight(name: str) -> bool:
    """Whether the heading is a survey's weight, as "design_weight", "hhwt" and "WTMEC2YR" are."""
    words = set(_words(name))
    is_phrase = bool(words & _WORDS["weight"]) and bool(words & _WORDS["sampling"])
    is_only_phrase = words <= _WORDS["weight"] | _WORDS["sampling"] | _WORDS["either_weight"]
    is_known = _folded(name) in _GLUED_WEIGHTS or not words.isdisjoint(_WORDS["survey_weight"])
    return is_known or (is_phrase and is_only_phrase)


def names_plain_weight(name: str) -> bool:
    """Whether the heading is "weight" or "final weight", which does not say of what."""
    words = set(_words(name)) - _WORDS["either_weight"]
    return len(words) == 1 and words <= _WORDS["weight"]


def names_number_of(name: str) -> bool:
    """Whether the heading starts like "n_visits" or "number of visits"."""
    words = _words(name)
    return len(words) > 1 and (
        words[0] in ("n", "num", "nb") or (words[0] in _WORDS["key"] and words[1] == "of")
    )


def names_count(name: str) -> bool:
    return names_number_of(name) or bool({*_words(name)[-1:]} & _WORDS["count"])


def names_postcode(name: str) -> bool:
    words = _words(name)
    return words == ["post", "code"] or bool(
        {*[word for word in words if word != "code"][-1:]} & _WORDS["postcode"]
    )


def names_category(name: str) -> bool:
    words = _words(name)
    is_measure = {*words[:-1]} & _WORDS["preposition"]  # "days in hospital"
    return bool({*words[-1:]} & _WORDS["category"]) and not is_measure


def names_numbered(name: str) -> bool:
    """Whether the heading names numbers that label things, as "Site Number" does."""
    *_, thing, key = "", "", *_words(name)
    numbered = _WORDS["numbered"] | _WORDS["category"] | _WORDS["thing"]
    is_key = key in _WORDS["key"] - {"index"} and thing in numbered
    return (is_key and not names_count(name)) or not _WORDS["barcode"].isdisjoint((thing, key))


def names_clinical_code(name: str) -> bool:
    return _CLINICAL_CODE.fullmatch(re.sub(r"[\W_]+", " ", name.casefold())) is not None


def names_no_quantity(name: str) -> bool:
    """Whether digits in this column are a code, however they are written."""
    rules = (names_identifier, names_postcode, names_phone, names_clinical_code)
    return any(rule(name) for rule in rules)


def names_birth(name: str) -> bool:
    words = set(_words(name))
    return bool(words & _WORDS["birth"]) and not words & _WORDS["future"]


def names_coordinate(name: str) -> bool:
    return bool(set(_words(name)) & _WORDS["coordinate"])


def names_year(name: str) -> bool:
    return bool(set(_words(name)) & _WORDS["year"])


def names_period(name: str) -> bool:
    """Whether the heading ends in "month", "period" or the like, and is no rate "per month"."""
    words = [word for word in _words(name) if word not in _WORDS["key"]]
    return bool({*words[-1:]} & _WORDS["period"]) and not {*words} & _WORDS["preposition"]


def names_frequency(name: str) -> bool:
    """Whether the heading is just "Freq", "count" or "n"."""
    return _folded(name) in _WORDS["frequency"] and name.isalpha()


def names_date(name: str) -> bool:
    words = _words(name)
    is_amount = _WORDS["not_date"] & set(words)  # "sales to date"
    return bool({*words[:1], *words[-1:]} & _WORDS["date"]) and not is_amount


def names_moment(name: str) -> bool:
    return bool(set(_words(name)) & _WORDS["moment"]) and not names_duration(name)


def names_other_number(name: str) -> bool:
    """Whether long numbers under this name are amounts or codes, and so no moments."""
    rules = (names_amount, names_count, names_numbered, names_no_quantity, names_duration)
    return any(rule(name) for rule in rules) or bool(set(_words(name)) & _WORDS["key"])


def names_duration(name: str) -> bool:
    return bool(set(_words(name)) & (_WORDS["duration"] | _WORDS["brief_duration"] - {"call"}))


def names_brief(name: str) -> bool:
    """Whether the heading names a duration that people write in minutes and seconds."""
    return bool(set(_words(name)) & _WORDS["brief_duration"])


def names_clock(name: str) -> bool:
    return bool(set(_words(name)) & _WORDS["clock"]) and not names_duration(name)
