"""How well does a physician's performance score predict who dies first, in men and in women?"""

import survframe

lung = survframe.datasets.lung()
result = lung.surv.concordance("time", "status", "ph_ecog", weight="S/G", by="sex")
print(result.select("sex", "concordance", "se", "conf_low", "conf_high", "n"))
