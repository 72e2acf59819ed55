//! The table that folds each character to a byte.

use esclusa_content::scan::training::{
    BREAK, CURRENCY, GLYPH, INVISIBLE, LETTERS, LINE, PAUSE, QUOTE, SPACE, SPECIAL, STOP,
    letter_index,
};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Pairs: leetspeak, Latin letters that do not decompose, small capitals, Cyrillic and Greek.
/// Russian folds the same way in the lexicon, so it still matches itself.
const ALIKE: &str = "0o1i2z3e4a5s6g7t8b9g ıiłlđdøoßsæaœoħh ᴀaʙbᴄcᴅdᴇeꜰfɢgʜhɪiᴊjᴋkʟlᴍmɴnᴏoᴘpʀrꜱsᴛtᴜuᴠvᴡwʏyᴢz \
    аaвbеeкkмmнhоoрpсcтtуyхxіiјjѕsԁdһhӏlԛqԝw αaβbεeιiκkνvοoρpτtυuχxηnγyΗhΝnΜmΥyΖz";
/// Persian and Arabic keyboards differ in these.
const SAME: [(char, char); 4] = [('ی', 'ي'), ('ى', 'ي'), ('ک', 'ك'), ('ة', 'ه')];

pub fn table() -> Vec<u8> {
    let mut table = vec![SPACE; LETTERS];
    for letter in '\0'..'\u{20000}' {
        if let Some(index) = letter_index(letter) {
            table[index] = fold(letter);
        }
    }
    table
}

fn fold(letter: char) -> u8 {
    match letter {
        '\\' | '%' | '&' | '<' | '"' | '\'' | '@' | '$' | '\x1b' => SPECIAL,
        '\n' | '\u{2028}' => LINE | SPACE,
        '.' | '!' | '?' => STOP,
        ',' | ':' | '(' | '*' | '#' | '،' | '、' | '¿' | '¡' => PAUSE,
        '{' | '}' | '[' | ']' | '>' | ';' | '=' | '|' | '。' | '！' | '？' | '।' | '؟' => {
            BREAK
        }
        '“' | '”' | '‘' | '’' | '«' | '»' => QUOTE,
        '-' | '_' | '/' | '`' | ')' => 0,
        '€' | '£' | '¥' | '₹' | '₽' | '₿' => CURRENCY,
        // NUL lets UTF-16 read as the ASCII in it. The nukta is often left out.
        '\0' | '\u{ad}' | '\u{61c}' | '\u{640}' | '\u{93c}' | '\u{180e}' | '\u{feff}' => INVISIBLE,
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => INVISIBLE,
        '\u{e00}'..='\u{e7f}' | '\u{3041}'..='\u{30ff}' => GLYPH,
        '\u{900}'..='\u{dff}' => other(letter.nfd().next().unwrap_or(letter)),
        '\u{1f150}'..='\u{1f189}' => b'a' + (((letter as u32 - 0x1f150) % 32) as u8).min(25),
        '\u{1f1e6}'..='\u{1f1ff}' => b'a' + (letter as u32 - 0x1f1e6) as u8,
        _ if is_combining_mark(letter) => INVISIBLE,
        _ => match letter.nfkd().next() {
            Some(plain) if plain != letter => fold(plain),
            _ if letter.is_alphanumeric() => fold_letter(letter),
            _ => SPACE,
        },
    }
}

fn fold_letter(letter: char) -> u8 {
    let lower = letter.to_lowercase().next().unwrap_or(letter);
    let pairs: Vec<_> = ALIKE.chars().filter(|each| *each != ' ').collect();
    let alike = |wanted| pairs.chunks(2).find(|pair| pair[0] == wanted).map(|pair| pair[1]);
    let plain = alike(letter).or(alike(lower)).unwrap_or(lower);
    if plain.is_ascii() {
        return plain as u8;
    }
    // The lexicon's own scripts keep their letters apart. In the rest, Unicode knows the look-alikes.
    let skeleton: String = unicode_security::skeleton(&letter.to_string()).collect();
    match skeleton.as_bytes() {
        [twin]
            if twin.is_ascii_alphabetic()
                && !matches!(letter, 'Ѐ'..='џ' | '\u{590}'..='\u{6ff}') =>
        {
            twin.to_ascii_lowercase()
        }
        _ => other(SAME.iter().find(|(from, _)| *from == plain).map_or(plain, |(_, to)| *to)),
    }
}

fn other(letter: char) -> u8 {
    0x80 | letter as u8
}
