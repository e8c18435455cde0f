"""What a column's name suggests."""

import re
import unicodedata

_PERSON_IDS = {"pid", "uid", "mrn", "ssn", "subjid", "usubjid", "seqn", "ptid", "patid"}
_ID_WORDS = {"id", "uuid", "guid", "identifier", "rowid"} | _PERSON_IDS
_REGISTER_WORDS = {"record", "nhs", "chart", "accession", "security", "insurance", "passport"}
_KEY_WORDS = {"no", "nr", "nbr", "num", "number", "key", "code", "index", "idx", "ref"}
_UNIT_WORDS = {"patient", "subject", "participant", "customer", "account", "record", "case", "row"}
_UNIT_WORDS |= {"client", "user", "employee", "member", "respondent", "student", "person"}
_PEOPLE_WORDS = {"doctor", "physician", "nurse", "surgeon", "owner", "host", "contact", "author"}
_PEOPLE_WORDS |= {"mother", "father", "parent", "child", "spouse", "guest", "passenger", "donor"}
_PEOPLE_WORDS |= {"manager", "driver", "teacher", "applicant", "player", "staff", "guardian"}
_PERSONAL_WORDS = {"email", "phone", "telephone", "address", "adresse", "anschrift", "direccion"}
_NAME_PARTS = {"first", "last", "full", "given", "family", "middle", "maiden"}
# Headings in other languages, in lower case, without accents and without spaces.
_PERSONS_NAME = re.compile(
    r"(vor|nach|familien|geburts|patienten|kunden|zu)name|prenom|nomdefamille|nomdupatient"
    r"|nomcomplet|apellidos?|nombrecompleto|cognome|sobrenome|nomecompleto|(achter|voor)naam"
    r"|(efter|etter|for)na(mn|vn)|(suku|etu)nimi|nazwisko|imie|prijmeni|vezeteknev|soyadi?|adsoyad"
    r"|фамилия|имя|фио|отчество|прізвище|επωνυμο|姓名|氏名|名前|姓|성명|이름|الاسم|اسمالعايلة|שםמשפחה"
)
_PEOPLE_ABROAD = {"patientin", "teilnehmer", "teilnehmerin", "proband", "kunde", "mitarbeiter"}
_PEOPLE_ABROAD |= {"paciente", "cliente", "paziente", "pacjent", "пациент", "клиент", "患者"}
_NAME_WORDS = {"name", "names", "nom", "nombre", "nome", "naam", "namn", "navn", "nimi", "isim"}
_PHONE = re.compile(
    r"(tele|cell|mobile)?phone|fax|tel|mobile?|handy|celular|movil|telefo+n[eo]?(nummer|nr)?"
    r"|телефон|电话|手机|電話(番号)?|전화(번호)?"
)
_THING_WORDS = {"product", "item", "brand", "model", "company", "title", "drug", "city", "town"}
_THING_WORDS |= {"street", "station", "school", "team", "neighborhood", "neighbourhood", "borough"}
_THING_WORDS |= {"province", "village", "ward", "area", "location", "place", "municipality"}
_THING_WORDS |= {"ciudad", "stadt", "ville", "citta", "quartier", "barrio", "bezirk", "suburb"}
_THING_WORDS |= {"supplier", "vendor", "firm", "manufacturer", "employer"}
_PLACE_WORDS = {"site", "hospital", "center", "centre", "clinic", "practice", "ward", "school"}
_PLACE_WORDS |= {"village", "town", "city", "district", "county", "region", "state", "country"}
_PLACE_WORDS |= {"cluster", "community", "store", "branch"}
_BARCODES = {"ean", "upc", "gtin", "sku", "isbn", "ndc", "barcode"}
_AMOUNT_WORDS = {"amount", "revenue", "sales", "price", "value", "total", "population", "bytes"}
_AMOUNT_WORDS |= {"size", "cap", "income", "cost", "budget", "gdp", "volume", "time", "timestamp"}
_COUNT_WORDS = {"count", "counts", "cnt", "times", "children", "kids", "siblings", "dependents"}
_COUNT_WORDS |= {"rooms", "bedrooms", "bathrooms", "visits", "admissions", "calls", "orders"}
_POSTCODE_WORDS = {"zip", "zipcode", "postcode", "postal", "postalcode", "plz", "fips"}
_CODE_WORDS = {"code", "type", "category", "site", "hospital", "center", "centre", "clinic"}
_CODE_WORDS |= {"region", "race", "ethnicity", "country", "state", "store", "subclass"}
_CODE_WORDS |= {"occupation", "department", "district", "county", "species", "religion"}
# What has a number that is a label, as in "Batch No".
_NUMBERED_WORDS = _CODE_WORDS | _THING_WORDS | {"batch", "lot", "room", "bed", "branch", "route"}
_NUMBERED_WORDS |= {"invoice", "ticket", "serial", "machine", "device", "shop", "plant", "unit"}
_DATE_WORDS = {"date", "dob", "datum", "birthdate", "birthday", "datetime", "fecha"}
_BIRTH_WORDS = {"dob", "birth", "birthdate", "birthday", "born", "dateofbirth", "brthdt"}
_MOMENT_WORDS = {"timestamp", "time", "ts", "epoch", "unix", "unixtime", "utc", "at", "when", "dt"}
_MOMENT_WORDS |= {"created", "updated", "modified", "start", "end", "started", "ended", "posted"}
_MOMENT_WORDS |= {"login", "seen", "signup", "joined", "registered", "submitted", "published"}
_DURATION_WORDS = {"duration", "dur", "elapsed", "length", "spent", "taken", "wait", "waiting"}
_DURATION_WORDS |= {"total", "runtime", "hours", "delay", "travel", "gap", "split", "net", "chip"}
_BRIEF_WORDS = {"pace", "lap", "song", "track", "sec", "secs", "seconds", "mmss", "ss", "call"}
_CLOCK_WORDS = {"start", "end", "arrival", "departure", "arrived", "bedtime", "bed", "wake"}
_CLOCK_WORDS |= {"clock", "tod", "hour", "at", "onset", "uhrzeit", "heure", "hora", "opens", "day"}
_CLINICAL_CODE = re.compile(
    r"(.* )?((icd ?(9|10|11)( ?cm)?|snomed)( code)?"
    r"|(icd|cpt|drg|dx|diag|diagnosis|procedure) ?code) ?\d*|(dx|diag|diagnosis) ?\d+"
)


def _words(name: str) -> list[str]:
    return re.findall(r"(?:^[0-9]+)?[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def names_identifier(name: str, are_distinct: bool = False) -> bool:
    words = _words(name)
    if not words:
        return False
    if {words[0], words[-1]} & _ID_WORDS:
        return True
    if len(words) == 2 and words[0] in _UNIT_WORDS and words[1] in _KEY_WORDS:
        return True
    if len(words) > 1 and words[-2] in _REGISTER_WORDS and words[-1] in _KEY_WORDS - {"index"}:
        return True
    if len(words) == 1 and _glued_identifier(words[0]):
        return True
    if words in (["patient"], ["subject"], ["participant"], ["customer"], ["record"]):
        return True
    is_key = words[-1] in _KEY_WORDS - {"index", "number", "num", "nbr"}
    return are_distinct and (is_key or words in (["index"], ["row"], ["case"], ["account"]))


def _glued_identifier(word: str) -> bool:
    """As "patientid", "pidnum" and "subjno" are."""
    stems = _UNIT_WORDS | _PERSON_IDS | {"id", "subj", "pat", "pt", "patienten", "kunden"}
    ends = ("id", "no", "nr", "num", "nbr", "number", "nummer")
    return any(word.endswith(end) and word.removesuffix(end) in stems for end in ends)


def names_person(name: str) -> bool:
    """Whether an identifier is a patient's, a customer's or the like, and not their kind's."""
    words = _words(name)
    whose = [word for word in words if word not in _KEY_WORDS | {"id", "uuid", "guid"}][-1:]
    is_register = bool({*whose} & _REGISTER_WORDS) and words[-1] != "code"
    is_person = any(word in _UNIT_WORDS | _PERSON_IDS or _glued_identifier(word) for word in whose)
    return words == ["id"] or is_register or is_person


def names_place(name: str) -> bool:
    """Whether a group is a place with many people, as a clinic or a village is."""
    whose = [word for word in _words(name) if word not in _KEY_WORDS | {"id", "name"}][-1:]
    return not _PLACE_WORDS.isdisjoint(whose)


def _folded(name: str) -> str:
    plain = re.sub("[\u0300-\u036f\u0653-\u0655]", "", unicodedata.normalize("NFKD", name))
    return re.sub(r"[\W\d_]", "", unicodedata.normalize("NFC", plain).casefold())


def names_persons_name(name: str) -> bool:
    start, is_name, end = "".join(_words(name)).rpartition("name")
    whose = {"sur", "fore", *_NAME_PARTS, *_UNIT_WORDS, *_PEOPLE_WORDS}
    is_english = bool(is_name) and not end and not whose.isdisjoint([start, *_words(name)[-2:-1]])
    return is_english or _PERSONS_NAME.fullmatch(_folded(name)) is not None


def names_name(name: str) -> bool:
    """Whether it is called "name", which leaves open what of."""
    return _folded(name) in _NAME_WORDS


def names_people(name: str) -> bool:
    """Whether it is called "client" or the like, and so may hold names."""
    return _folded(name) in _UNIT_WORDS | _PEOPLE_WORDS | _PEOPLE_ABROAD


def names_title(name: str) -> bool:
    """Whether it holds the names of things."""
    return bool({*_words(name)[-1:]} & {"name", "title"})


def names_thing(name: str) -> bool:
    return bool(set(_words(name)) & (_THING_WORDS | _CODE_WORDS))


def names_place_or_kind(name: str) -> bool:
    is_place = names_postcode(name) or names_year(name)
    return is_place or names_clinical_code(name) or names_thing(name)


def names_personal_detail(name: str) -> bool:
    return bool(set(_words(name)) & _PERSONAL_WORDS) or names_phone(name)


def names_phone(name: str) -> bool:
    words = [word for word in _words(name) if word not in _KEY_WORDS]
    is_last = any(word.endswith(("phone", "fax")) for word in words[-1:])
    return is_last or any(map(_PHONE.fullmatch, ["".join(words), _folded(name)]))


def names_amount(name: str) -> bool:
    return bool(set(_words(name)) & _AMOUNT_WORDS)


def names_number_of(name: str) -> bool:
    words = _words(name)
    return len(words) > 1 and (
        words[0] in ("n", "num", "nb") or (words[0] in _KEY_WORDS and words[1] == "of")
    )


def names_count(name: str) -> bool:
    return names_number_of(name) or bool({*_words(name)[-1:]} & _COUNT_WORDS)


def names_postcode(name: str) -> bool:
    words = _words(name)
    return words == ["post", "code"] or bool(
        {*[word for word in words if word != "code"][-1:]} & _POSTCODE_WORDS
    )


def names_category(name: str) -> bool:
    words = _words(name)
    is_measure = {*words[:-1]} & {"in", "to", "per", "from", "at", "since"}  # "days in hospital"
    return bool({*words[-1:]} & _CODE_WORDS) and not is_measure


def names_numbered(name: str) -> bool:
    """Whether it holds the numbers that things are known by, as "Site Number" does."""
    *_, thing, key = "", "", *_words(name)
    is_key = key in _KEY_WORDS - {"index"} and thing in _NUMBERED_WORDS
    return (is_key and not names_count(name)) or not _BARCODES.isdisjoint((thing, key))


def names_clinical_code(name: str) -> bool:
    return _CLINICAL_CODE.fullmatch(re.sub(r"[\W_]+", " ", name.casefold())) is not None


def names_no_quantity(name: str) -> bool:
    """Whether digits in this column are a code, however they are written."""
    rules = (names_identifier, names_postcode, names_phone, names_clinical_code)
    return any(rule(name) for rule in rules)


def names_birth(name: str) -> bool:
    words = set(_words(name))
    return bool(words & _BIRTH_WORDS) and not words & {"expected", "estimated", "due", "planned"}


def names_coordinate(name: str) -> bool:
    return bool(set(_words(name)) & {"lat", "latitude", "lon", "lng", "longitude"})


def names_year(name: str) -> bool:
    return bool(set(_words(name)) & {"year", "yr"})


def names_date(name: str) -> bool:
    words = _words(name)
    is_amount = {"to", "since", "from", "days"} & set(words)  # "sales to date"
    return bool({*words[:1], *words[-1:]} & _DATE_WORDS) and not is_amount


def names_moment(name: str) -> bool:
    return bool(set(_words(name)) & _MOMENT_WORDS) and not names_duration(name)


def names_other_number(name: str) -> bool:
    """Whether long numbers under this name are amounts or codes, and so no moments."""
    rules = (names_amount, names_count, names_numbered, names_no_quantity, names_duration)
    return any(rule(name) for rule in rules) or bool(set(_words(name)) & _KEY_WORDS)


def names_duration(name: str) -> bool:
    return bool(set(_words(name)) & (_DURATION_WORDS | _BRIEF_WORDS - {"call"}))


def names_brief(name: str) -> bool:
    """Whether it is a duration that people write in minutes and seconds."""
    return bool(set(_words(name)) & _BRIEF_WORDS)


def names_clock(name: str) -> bool:
    return bool(set(_words(name)) & _CLOCK_WORDS) and not names_duration(name)
