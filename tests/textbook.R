# Rscript tests/textbook.R prints the reference values of data_kinds/test_studies.py.
# They are from R 4.5.3, with MASS 7.3.66, AER 1.2.16, survival 3.8.12, lme4 2.0.6.
suppressMessages({library(MASS); library(AER); library(survival); library(lme4)})
read <- function(name) read.csv(sprintf("../shared/data/textbook/%s.csv", name), stringsAsFactors = TRUE)
show <- function(model) print(coef(summary(model)))

wvs <- within(read("carData__WVS"), {
  poverty <- ordered(poverty, c("Too Little", "About Right", "Too Much"))
  country <- relevel(country, "USA")
})
show(polr(poverty ~ religion + degree + country + age + gender, wvs, Hess = TRUE))
housing <- within(read("MASS__housing"), {
  Sat <- ordered(Sat, c("Low", "Medium", "High"))
  Infl <- relevel(Infl, "Low"); Type <- relevel(Type, "Tower"); Cont <- relevel(Cont, "Low")
})
show(polr(Sat ~ Infl + Type + Cont, housing, weights = Freq, Hess = TRUE))
show(tobit(affairs ~ age + yearsmarried + religiousness + occupation + rating, data = read("AER__Affairs")))
cox <- coxph(Surv(rfstime, status) ~ age + meno + size + grade + nodes + pgr + er + hormon, read("survival__gbsg"))
show(cox); print(cox$concordance["concordance"])
show(glm(cbind(incidence, size - incidence) ~ factor(period), binomial, read("lme4__cbpp")))

roads <- within(read("AER__Fatalities"), deaths <- fatal / pop * 1e4)
for (formula in c(deaths ~ beertax + state, deaths ~ beertax + state + factor(year))) {
  model <- lm(formula, roads)
  print(c(coef(summary(model))[2, 1:2], clustered = sqrt(vcovCL(model, roads$state, type = "HC0")[2, 2])))
}
print(coef(summary(glm(y ~ period + factor(subject), poisson, read("MASS__epil"))))[2, ])

items <- within(read("lme4__VerbAgg"), y <- as.integer(r2 == "Y"))
mixed <- lmer(y ~ Anger + Gender + situ + mode + (1 | id) + (1 | item), items)
show(mixed); print(VarCorr(mixed))
logistic <- glm(y ~ Anger + Gender + situ + mode, binomial, items)
print(cbind(coef(logistic), sqrt(diag(vcovCL(logistic, ~ id + item)))))
