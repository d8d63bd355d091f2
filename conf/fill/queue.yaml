model: pessimistic  # or probabilistic, optimistic; or exact, the default with loader=mbo and lobster
power: 3            # of the probabilistic model
