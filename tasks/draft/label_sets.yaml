# Common ordered answer labels, lowest first. A bar separates labels of equal rank. A scale may use
# any subset of one list. Labels are in lower case, without punctuation.
agreement:
  - completely disagree|totally disagree|very strongly disagree
  - strongly disagree|disagree strongly|definitely disagree
  - disagree|moderately disagree|mostly disagree
  - somewhat disagree|disagree somewhat|tend to disagree|disagree a little
  - slightly disagree|mildly disagree
  - neutral|neither|neither agree nor disagree|neither disagree nor agree|undecided|uncertain|unsure
  - slightly agree|mildly agree
  - somewhat agree|agree somewhat|tend to agree|agree a little
  - agree|moderately agree|mostly agree
  - strongly agree|agree strongly|definitely agree
  - completely agree|totally agree|very strongly agree
frequency:
  - never|not at all
  - almost never|hardly ever|very rarely
  - rarely|seldom|not often
  - occasionally
  - sometimes
  - about half the time
  - fairly often|quite often
  - often|frequently
  - very often|very frequently|usually|most of the time|mostly
  - almost always|nearly always
  - always|all the time|constantly
time:
  - none of the time|at no time|rarely or none of the time
  - a little of the time|some or a little of the time
  - some of the time
  - less than half of the time
  - a good bit of the time|more than half of the time|occasionally or a moderate amount of time
  - most of the time|most or all of the time
  - all of the time
days:
  - not at all|never|no days
  - less than monthly
  - monthly
  - several days|some days|weekly
  - more than half the days|more than half of the days|over half the days|most days
  - nearly every day|almost every day|daily or almost daily
  - every day|daily
intensity:
  - not at all|none
  - very little|very slightly
  - a little|a little bit|slightly
  - somewhat|some
  - moderately|a moderate amount
  - quite a bit|quite a lot|considerably
  - a lot|much|very
  - very much|a great deal
  - extremely|completely
severity:
  - none|absent|no pain|no problem|no problems|no difficulty
  - very mild|minimal
  - mild|slight|slight problems|little difficulty|a little difficulty|mild difficulty
  - moderate|some problems|moderate problems|some difficulty|moderate difficulty
  - severe|severe problems|much difficulty|a lot of difficulty|severe difficulty
  - very severe|extreme|extreme problems|extreme difficulty
  - unbearable|unable|unable to do|impossible|cannot do
quality:
  - very poor|very bad|terrible
  - poor|bad
  - fair|average|acceptable|neither poor nor good|neither good nor bad
  - good
  - very good
  - excellent
satisfaction:
  - extremely dissatisfied|completely dissatisfied|not at all satisfied
  - very dissatisfied|very unsatisfied
  - dissatisfied|unsatisfied
  - somewhat dissatisfied|slightly dissatisfied
  - neutral|neither satisfied nor dissatisfied
  - somewhat satisfied|slightly satisfied
  - satisfied
  - very satisfied
  - extremely satisfied|completely satisfied
likelihood:
  - extremely unlikely|very unlikely
  - unlikely|somewhat unlikely
  - neutral|neither likely nor unlikely
  - likely|somewhat likely
  - very likely|extremely likely
importance:
  - not at all important|not important|unimportant
  - slightly important
  - somewhat important|moderately important|fairly important
  - important
  - very important
  - extremely important
truth:
  - definitely false|not at all true|not true
  - mostly false|hardly true
  - dont know|somewhat true
  - mostly true|moderately true
  - definitely true|certainly true|exactly true|very true
change:
  - much worse
  - worse|somewhat worse|a little worse
  - about the same|the same|same|no change|unchanged
  - better|somewhat better|a little better
  - much better
level:
  - very low
  - low
  - medium|moderate|average
  - high
  - very high
limitation:
  - yes limited a lot|limited a lot
  - yes limited a little|limited a little
  - no not limited at all|not limited at all|not limited
binary:
  - no|n|false|unchecked|nein|non|nee
  - sometimes|partly|somewhat|maybe
  - yes|y|true|checked|ja|oui|sí|si
frequency in other languages:
  - nie|niemals|nunca|jamais|nooit|mai|aldrig
  - casi nunca|fast nie
  - selten|rara vez|raramente|rarement|zelden|sällan
  - manchmal|gelegentlich|a veces|algunas veces|parfois|soms|a volte|ibland|às vezes
  - oft|häufig|a menudo|frecuentemente|souvent|vaak|spesso|ofta
  - sehr oft|meistens|casi siempre|très souvent|meestal
  - immer|siempre|toujours|altijd|sempre|alltid
