"""Email addresses, phone numbers and Korean resident registration numbers."""

import re

from judgelab.scoring.guard.scanner import START, Candidate, Rule

_GAP = r"(?: ?- ?|[ .])"
_KOREAN_AREA = r"(?:2|[3-6][1-5]|70|80|50\d?|1[016789])"
_BIRTH_DATE = r"\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_END = r"(?:\D|$)"


def _is_address(email: Candidate) -> bool:
    """Leaves logo@2x.png and git@github.com:org/repo."""
    is_file = re.search(r"\.(?:png|jpe?g|gif|svg|webp|js|css|json|ya?ml)$", email.value)
    return not is_file and not email.value.startswith("git@")


def _stands_alone(number: Candidate) -> bool:
    """Leaves a stretch of a longer number, such as an ISBN, a UUID or a decimal fraction."""
    return not re.search(r"\d[.-]$|ISBN[: ]*$", number.before) and not re.match(r"[.-]\d|[A-Za-z]\w*\d", number.after)


def _is_international(number: Candidate) -> bool:
    digits = sum(character.isdigit() for character in number.value)
    is_quantity = re.fullmatch(r"\+(?:\d+\.\d+|\d{1,3}(?:[ .]?000)+|\d+0{6}|\d{4}-\d\d-\d\d.*)", number.value)
    is_sum = re.search(r"[\d)]$", number.before)
    return digits >= (10 if number.value[1:].isdigit() else 9) and not is_quantity and not is_sum


RULES = (
    Rule(
        "EMAIL",
        r"(?:\\[nrt])?(?P<value>\w[\w.+-]*(?:'[\w.+-]+)?(?:@|%40)(?:[[:alnum:]-]+\.)+[A-Za-z]{2,})",
        _is_address,
    ),
    Rule("RRN", rf"{START}(?P<value>{_BIRTH_DATE} ?- ?[1-8][\d*]{{6}}){_END}", _stands_alone),
    Rule("RRN", rf"(?:주민|외국인) ?(?:등록)? ?번호\D{{0,6}}(?P<value>{_BIRTH_DATE} ?[1-8]\d{{6}}){_END}"),
    Rule("PHONE", rf"(?:^|\D)(?P<value>010{_GAP}\d{{3,4}}{_GAP}?\d{{4}}){_END}"),
    Rule(
        "PHONE",
        rf"(?P<value>\(0{_KOREAN_AREA}\) ?\d{{3,4}}{_GAP}\d{{4}}"
        rf"|\(\d{{3}}\)[ -]?\d{{3}}{_GAP}\d{{4}}){_END}",
    ),
    Rule(
        "PHONE",
        rf"{START}(?P<value>(?:0|82{_GAP}){_KOREAN_AREA}(?:{_GAP}|\) ?)\d{{3,4}}{_GAP}\d{{4}}"
        r"|01[016789]\d{4}-?\d{4}"
        rf"|(?:1[ .-])?(?:\d{{3}}[.-]\d{{3}}[.-]|[2-9]\d\d \d{{3}}[ -])\d{{4}}){_END}",
        _stands_alone,
    ),
    Rule(
        "PHONE",
        rf"(?P<value>\+82[ .-]?(?:\(0\) ?|0)?{_KOREAN_AREA}[ .-]?\d{{3,4}}[ .-]?\d{{4}}"
        r"|\+1[ .-]?(?:\(\d{3}\)|\d{3})[ .-]?\d{3}[ .-]?\d{4}"
        r"|(?:\(\+[1-9]\d{0,2}\)|\+[1-9]\d{0,2})[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d{1,5}(?:[ .-]?\d{2,4}){1,4})" + _END,
        _is_international,
    ),
    # Bare digits, or a form such as 1588-1234 that could be two years, count only after a word for a phone.
    Rule(
        "PHONE",
        r"(?:\b(?i:phone|tel|mobile|cell|fax|call)(?i: number| me| us)?(?: is| at| on)?"
        r"|(?:전화|연락처|휴대폰|핸드폰|팩스|대표|고객센터) ?(?:번호)?[은는이가]?)[\"':=. ]*"
        rf"(?P<value>\d{{9,11}}|(?:\d{{3}}|1[5-8]\d\d)-\d{{4}}|0\d{{1,4}}[ -]\d{{3,4}}[ -]?\d{{3,4}}){_END}",
        _stands_alone,
    ),
)
