set -eu

mistakes=$(grep -o -e libary -e mesures README.md | tr '\n' ' ')
corrected=$(sed -e 's/libary/library/' -e 's/mesures/measures/' README.md)
printf '%s\n' "$corrected" >README.md

sh workers/hand-off.sh "Correct the README's spelling" \
    "Corrected the spelling in README.md." "Misspelt: ${mistakes% }"
