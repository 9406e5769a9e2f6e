"""Guessing a legacy code page from a few words.

Label files are nearly all ASCII, with a class name or two in another script. General detectors
need whole sentences, so this scores how ordinary each reading's characters are in its language.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from functools import partial

_WORDS = re.compile(rb"[A-Za-z]*(?:[\x80-\xff]+[\x40-\x7e]?[A-Za-z]*)+")
_MOST_WORDS = 300

# Characters and syllables that names of things often use. They decide between Chinese and
# Korean, whose everyday characters occupy the same bytes.
_EVERYDAY_HAN = frozenset(
    "人车車汽行自动動物猫貓狗犬马馬牛羊鸟鳥鱼魚猪豬鸡雞鸭虫树樹花草叶葉果苹蘋香蕉橙桌椅子沙发發床门門窗"
    "电電视視脑腦手机機瓶杯碗书書包帽头頭盔安全口罩脸臉眼灯燈红紅绿綠黄黃蓝藍白黑色火烟煙水船飞飛卡货貨"
    "公交巴士摩托轮輪路标標志牌号號线線裂缝縫纹缺陷划痕孔点點面大小中上下左右正常无無有未戴衣服男女工地"
    "垃圾纸紙箱袋盒板塑料金属玻璃细細胞血病害斑其他背景目类類别数据图片新建文件夹桌测试训练集年月日信転"
)
_EVERYDAY_HANGUL = frozenset(
    "사람자동차고양이개강아지새말소돼닭물기나무꽃풀잎과바오렌책상의파침대문창컴퓨터노트북휴폰전화병컵그릇"
    "가방모안헬멧마스크얼굴눈손신호등빨간초록란색흰검은불연배비행럭버토보도로표판번선균열결함점정없음있미"
    "착용옷남여쓰레종플라틱금속유리세포타경데진한국어다는에를을하시수인구조장제부주위승택거우학생교통캔공"
)


def guess_code_page(raw: bytes) -> str:
    words = list(dict.fromkeys(_WORDS.findall(raw[: 4 << 20])))[:_MOST_WORDS]
    for name, _ in sorted(_LANGUAGES, key=lambda each: -_mean_score(words, *each)):
        try:
            raw.decode(name)
        except UnicodeDecodeError:
            continue
        return name
    return "iso8859-1"


def _mean_score(words: list[bytes], encoding: str, score: Callable[[str], float]) -> float:
    total = 0.0
    for word in words:
        try:
            total += score(word.decode(encoding))
        except UnicodeDecodeError:
            total -= 1
    return total / max(len(words), 1)


def _foreign(word: str) -> list[str]:
    return [char for char in word if not char.isascii()]


def _one_case(word: str) -> bool:
    return word.isupper() or word[1:].islower() or len(word) == 1


def _latin(usual: str, word: str) -> float:
    """Accents are nearly always a minority of a word's letters."""
    marks = _foreign(word)
    if not marks or len(marks) == len(word) > 1:
        return 0.0
    signs = "’–—“”°²©®µ«»€" + "³" * word.endswith("m³")
    score = sum(
        1 if c in usual or c.lower() in usual else 0.6 if c in signs else 0.1 for c in marks
    )
    crowded = len(marks) > 1 and (len(marks) > 0.6 * len(word) or not _one_case(word))
    return score / len(marks) * (0.5 if crowded else 0.95)


def _italian(word: str) -> float:
    return _latin("àèéìòù", word) if word[:-1].isascii() else 0.1


def _greek(word: str) -> float:
    """A word has one stress mark, and its own form of sigma at the end."""
    lower = word.lower()
    if not all("ά" <= char <= "ώ" for char in lower):
        return 0.0
    stressed = sum(char in "άέήίόύώ" for char in lower)
    vowels = (stressed + sum(char in "αεηιουω" for char in lower)) / len(word)
    spelt = "ς" not in word[:-1] and not word.endswith("σ") and word[1:].islower()
    return 0.84 if spelt and stressed == 1 and vowels > 0.3 else 0.3


def _cyrillic(word: str) -> float:
    lower = word.lower()
    if not all("а" <= char <= "я" or char in "ёіїє" for char in lower):
        return 0.0
    vowels = sum(char in "аеёиоуыэюяіїє" for char in lower) / len(word)
    return 0.85 if word[1:].islower() and 0.19 < vowels < 0.7 else 0.4


def _east_asian(character: Callable[[str], float], word: str) -> float:
    marks = _foreign(word)
    mixed = 0.8 if len(marks) < len(word) else 1.0
    return mixed * sum(map(character, marks)) / max(len(marks), 1)


def _in_range(char: str, encoding: str, low: int, high: int) -> bool:
    """Each standard puts its frequent characters in one range of codes."""
    return low <= int.from_bytes(char.encode(encoding, "ignore")) <= high


def _han(encoding: str, low: int, high: int, weight: float, char: str) -> float:
    if not _in_range(char, encoding, low, high):
        return 0.1
    return weight + (0.35 if char in _EVERYDAY_HAN else 0)


def _japanese(weight: float, char: str) -> float:
    if unicodedata.name(char, "").startswith(("HIRAGANA", "KATAKANA")):
        return weight + 0.35
    return _han("shift_jis", 0x889F, 0x9872, weight, char)


def _korean(char: str) -> float:
    if char in _EVERYDAY_HANGUL:
        return 0.99
    return 0.55 if _in_range(char, "euc_kr", 0xB0A1, 0xC8FE) else 0.1


# Each language's own letters: a wrong code page gives a mix that no one language has.
_ALPHABETS = {
    "cp1252": ("àâçèéêëîïôùûüœ", "äöüßé", "áéíñóúü", "àáâãçéêíóôõú", "åäöé", "æøåé"),
    "cp1250": ("ąćęłńóśźż", "áäčďéěíľňóôřšťúůýž", "áéíóöőúüű", "čćđšž", "ăâîşţ"),
    "cp1254": ("çğıİöşü",),
}
# The first wins a tie.
_LANGUAGES: list[tuple[str, Callable[[str], float]]] = [
    *((page, partial(_latin, usual)) for page, each in _ALPHABETS.items() for usual in each),
    ("cp1252", _italian),
    ("cp1251", _cyrillic),
    ("cp1253", _greek),
    ("gb18030", partial(_east_asian, partial(_han, "gb2312", 0xB0A1, 0xD7F9, 0.65))),
    ("cp932", partial(_east_asian, partial(_japanese, 0.68))),
    ("cp949", partial(_east_asian, _korean)),
    ("cp950", partial(_east_asian, partial(_han, "big5", 0xA440, 0xC67E, 0.62))),
    ("euc_jp", partial(_east_asian, partial(_japanese, 0.6))),
]
